"""Inner loops, in Python that Cython compiles at installation. They know only arrays, and check their bounds.

Run as it stands, that Python would do its sums in each array's own narrow type, and give wrong answers.
"""

from importlib.machinery import ExtensionFileLoader
from importlib.util import find_spec

if not isinstance(getattr(find_spec(f"{__name__}.blocks"), "loader", None), ExtensionFileLoader):
    raise ImportError("cluspr-es is not built for this Python. Run `pip install .` in its folder.")

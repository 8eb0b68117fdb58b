"""Sealed files, the segments made of them, and the manifest that names them."""

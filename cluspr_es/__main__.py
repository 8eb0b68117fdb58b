from cluspr_es.cli import main

main()

from mmfood.cli import main

main()

from vidtag.cli import main

main()

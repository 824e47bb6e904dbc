from contextsync_cli import main

main()

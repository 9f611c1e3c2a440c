from segmill.cli.main import main

raise SystemExit(main())

from handlecheck.cli import main

raise SystemExit(main())

from stateplane.cli import main

raise SystemExit(main())

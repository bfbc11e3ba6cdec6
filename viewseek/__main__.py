from viewseek.jobs.cli import main

raise SystemExit(main())

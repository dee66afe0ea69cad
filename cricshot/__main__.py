import sys

from cricshot.cli.main import main

sys.exit(main())

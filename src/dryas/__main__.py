"""`python -m dryas`."""

import sys

from dryas.cli.main import main

sys.exit(main())

"""`python -m icthmc_dsl.cli`, for when the `icm` script is not on the path."""

import sys

from icthmc_dsl.cli import main

if __name__ == "__main__":
    sys.exit(main())

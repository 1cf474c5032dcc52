"""Private implementation. Nothing here is covered by the compatibility promise."""

import time

IMPORTED_AT = time.time()

"""Only `make test-long` runs this folder."""

from tests.support.sizes import sized

collect_ignore_glob = sized(["test_*.py"], [])

# The Python package in clients/python.
DIST ?= dist

.PHONY: wheel
# From a copy, since setuptools leaves files beside the sources.
wheel: ## Build the Python package's wheel into dist/
	@scripts/install-packages wheel
	@copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && cp -r clients/python/. "$$copy" && \
		$(PYTHON) -m pip wheel --quiet --no-deps --no-build-isolation --no-index --wheel-dir "$(DIST)" "$$copy"
	@ls "$(DIST)"/ckpt-*.whl

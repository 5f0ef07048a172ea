# The web UI. Its files are embedded as they are, so only linting needs Node.
PACKAGED_DYGRAPHS := /usr/share/javascript/dygraphs/dygraph.min.js
DYGRAPHS ?= $(firstword $(wildcard $(PACKAGED_DYGRAPHS) build/dygraphs/dygraph.min.js) $(PACKAGED_DYGRAPHS))
web_FILES := $(sort $(shell find web/src -type f ! -name '.*')) $(DYGRAPHS)
$(OUT)/assets/web.c: export EMBED_ROOT = web/src

$(DYGRAPHS):
	$(error $@, which draws the web UI's charts, is missing. Install libjs-dygraphs; where there is no such package, as \
	on Ubuntu 22.04, run `make dygraphs`; or set DYGRAPHS to dygraph.min.js of version 2.2)

.PHONY: dygraphs demo lint-web format-web
dygraphs: ## Fetch the web UI's chart library with npm, on a system that has no libjs-dygraphs
	@scripts/fetch-dygraphs

demo: packages-run ## Serve a throwaway registry of synthetic runs; ARGS="--sign-on" adds single sign-on
	@scripts/install-packages demo
	@$(MAKE) $(PARALLEL) -s all
	@PYTHONPATH=tests/harness exec $(PYTHON) -B web/demo/serve.py $(OUT)/ckptd $(ARGS)

web/node_modules/.package-lock.json: web/package.json web/package-lock.json
	@command -v npm >/dev/null || scripts/install-packages node
	@cd web && npm ci --silent

WEB_CHOSEN = $(if $(FILES),$(filter web/%,$(filter-out %.py,$(FILES))),all)
lint: $(if $(WEB_CHOSEN),lint-web)
format: $(if $(WEB_CHOSEN),format-web)
lint-web: ## Check the web UI with Prettier, ESLint and tsc
format-web: ## Lay out the web UI with Prettier
lint-web format-web: web/node_modules/.package-lock.json
	@cd web && npm run --silent $(@:-web=)

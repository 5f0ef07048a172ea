# The Python package in clients/python. The server embeds its wheel, and offers it at /v1/clients/.
DIST ?= dist
WHEEL := $(OUT)/wheel/ckpt-$(VERSION)-py3-none-any.whl
WHEEL_SOURCES := $(shell find clients/python/ckpt -type f ! -name '.*' \( -name '*.py' -o -name py.typed \))
client_FILES := $(WHEEL)

# This file's name changes with the list, so that a removed source leaves the wheel. The time of the sources' folder
# would also change when Python makes __pycache__ there.
WHEEL_STAMP := $(OUT)/wheel/$(firstword $(shell echo $(sort $(WHEEL_SOURCES)) | cksum)).stamp
$(WHEEL_STAMP): | $(dir $(WHEEL))
	@rm -f $(@D)/*.stamp && touch $@

$(WHEEL): $(WHEEL_SOURCES) $(WHEEL_STAMP) VERSION clients/python/METADATA.in scripts/build-wheel
	@echo "WHEEL $@"
	@scripts/build-wheel $(@D) >/dev/null

$(dir $(WHEEL)):
	@mkdir -p $@

.PHONY: wheel
wheel: ## Build the Python package's wheel into dist/
	@wheel=$$(scripts/build-wheel "$(DIST)") && echo "$(DIST)/$$wheel"

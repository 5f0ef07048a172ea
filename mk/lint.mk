# Formatters and linters. Another file adds its own with `lint: lint-NAME` and `format: format-NAME`.
SOURCE_DIRS := $(wildcard common storage server clients web tests bench scripts docker examples .ci)
sources = $(sort $(shell find $(SOURCE_DIRS) \( -name node_modules -o -name samples -o -name build \) -prune -o \
	-type f \( $(1) \) -print))
# Each list is cut down to FILES, if that is given.
chosen = $(if $(FILES),$(filter $(FILES),$(1)),$(1))
C_FILES = $(call chosen,$(call sources,-name '*.[ch]'))
PYTHON_FILES = $(call chosen,$(call sources,-name '*.py'))
SHELL_FILES = $(call chosen,$(shell grep -lE '^.!.*\b(ba)?sh$$' $(call sources,-name '*.sh' -o -perm -u+x)))
# Test code is left out: its fixtures are untyped.
TYPED_FILES = $(filter-out tests/% clients/python/%,$(PYTHON_FILES))
# The package is checked as a whole, and strictly.
PACKAGE_FILES = $(filter clients/python/%,$(PYTHON_FILES))
RUFF = $(or $(shell command -v ruff),$$(scripts/conda-env lint)/bin/ruff)

.PHONY: lint lint-layers lint-c lint-python lint-shell format format-c format-python
lint: lint-layers lint-c lint-python lint-shell ## Check layers and layout, and lint C, Python and shell; FILES="a.c b.py" checks only those

lint-layers: packages-lint
	@$(PYTHON) scripts/check_layers.py

lint-c: packages-lint
	$(if $(C_FILES),@clang-format --dry-run --Werror $(C_FILES))
	@printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -r -n 8 -P $(JOBS) \
		sh -c 'clang-tidy --quiet "$$@" -- $$TIDY_FLAGS 2>/dev/null' clang-tidy
lint-c: export TIDY_FLAGS = $(filter-out -DCKPTD_VERSION=%,$(PROJECT_CPPFLAGS)) -DCKPTD_VERSION="lint" -DCKPTD_FAILPOINTS

lint-python: packages-lint
	$(if $(PYTHON_FILES),@$(RUFF) format --quiet --diff $(PYTHON_FILES))
	$(if $(PYTHON_FILES),@$(RUFF) check --quiet $(PYTHON_FILES))
	$(if $(TYPED_FILES),@mypy --no-error-summary $(TYPED_FILES))
	$(if $(PACKAGE_FILES),@mypy --no-error-summary --config-file clients/python/pyproject.toml clients/python/ckpt clients/python/ckpt_build.py)

lint-shell: packages-lint
	$(if $(SHELL_FILES),@shellcheck --external-sources $(SHELL_FILES))

format: format-c format-python ## Lay out C and Python; FILES="a.c b.py" changes only those

format-c: packages-lint
	$(if $(C_FILES),@clang-format -i $(C_FILES))

format-python: packages-lint
	$(if $(PYTHON_FILES),@$(RUFF) check --quiet --select I --fix $(PYTHON_FILES))
	$(if $(PYTHON_FILES),@$(RUFF) format --quiet $(PYTHON_FILES))

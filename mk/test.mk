# The test suite. ARGS goes to pytest: make test ARGS="tests/registry -k resume". pytest.ini explains the marks.
PYTHON ?= /usr/bin/python3
# Tests often wait on a timer or a disk, so there are two workers more than cores.
TEST_JOBS ?= $(shell echo $$(($(JOBS) < 6 ? $(JOBS) + 2 : 8)))
MARKS ?= not slow
C_TESTS := $(patsubst tests/c/%.c,$(OUT)/tests/%,$(wildcard tests/c/test_*.c))

.PHONY: test-programs test test-slow test-s3 test-asan test-tsan
test-programs: $(PROGRAMS) $(OUT)/ckptd-test $(C_TESTS)

test: packages-test ## Install what is missing, build, and run the tests; ARGS="tests/x -k name" picks some
	@command -v npm >/dev/null || scripts/install-packages node
	@$(MAKE) $(PARALLEL) -s test-programs
	CKPTD_BUILD=$(OUT) $(PYTHON) -m pytest -n $(TEST_JOBS) -m "$(MARKS)" $(ARGS)

test-slow: ## Run the tests that are too big for every run
	@$(MAKE) test MARKS=slow

test-s3: ## Run the tests with an S3 server as the store
	@CKPTD_TEST_STORE=s3 $(MAKE) test MARKS="not slow and not once"

test-asan: ## Run the tests under AddressSanitizer and UndefinedBehaviorSanitizer
	@$(MAKE) test VARIANT=asan MARKS="not slow and not once"

test-tsan: ## Run the concurrent tests under ThreadSanitizer
	@$(MAKE) test VARIANT=tsan MARKS="concurrent and not slow"

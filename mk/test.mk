# The test suite. ARGS goes to pytest: make test ARGS="tests/registry -k resume".
PYTHON ?= /usr/bin/python3
# Tests mostly wait on a server or a client, so there is one worker more than cores.
TEST_JOBS ?= $(shell echo $$(($(JOBS) < 8 ? $(JOBS) + 1 : 8)))
C_TESTS := $(patsubst tests/c/%.c,$(OUT)/tests/%,$(wildcard tests/c/test_*.c))
PYTEST = CKPTD_BUILD=$(OUT) $(PYTHON) -m pytest -n $(TEST_JOBS)

.PHONY: test-programs test test-slow test-s3 test-asan test-tsan
test-programs: $(PROGRAMS) $(OUT)/ckptd-test $(C_TESTS)

test: packages-test ## Install what is missing, build, and run the tests; ARGS="tests/x -k name" picks some
	@$(MAKE) $(PARALLEL) -s test-programs
	$(PYTEST) $(ARGS)

test-slow: ## Run the tests that are too big for every run
	@$(MAKE) test ARGS='-m slow $(subst ','\'',$(ARGS))'

test-s3: ## Run the tests with an S3 server as the store
	@CKPTD_TEST_STORE=s3 $(MAKE) test

test-asan: ## Run the tests under AddressSanitizer and UndefinedBehaviorSanitizer
	@$(MAKE) test VARIANT=asan

test-tsan: ## Run the tests under ThreadSanitizer
	@$(MAKE) test VARIANT=tsan

.PHONY: upgrade-fixture
upgrade-fixture: ## Store a small registry of this version under tests/upgrade/registries, for later releases to open
	@WRITE_FIXTURE=$(VERSION) $(MAKE) test TEST_JOBS=0 ARGS="tests/upgrade -k a_new_registry"

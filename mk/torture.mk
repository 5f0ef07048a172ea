# The fault tests at full length. `make test` and `make test-s3` run the same tests in a short form.
KILLS ?= 1000
SOAK_S ?= 600
SEED ?= 1
TORTURE = TORTURE_KILLS=$(KILLS) TORTURE_SOAK_S=$(SOAK_S) SEED=$(SEED) \
	$(MAKE) test TEST_JOBS=0 ARGS="tests/torture tests/blobs/test_sync_order.py -s --timeout 0 $(ARGS)"

.PHONY: torture
torture: ## Kill, stall and crowd the server, on disk and on S3; KILLS=1000 SOAK_S=600 SEED=1
	@$(TORTURE) MARKS=
	@CKPTD_TEST_STORE=s3 $(TORTURE) MARKS="not slow"

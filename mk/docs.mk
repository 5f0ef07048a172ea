.PHONY: docs
docs: $(PROGRAMS) $(OUT)/ckptd-test ## Rewrite the generated parts of the manual's reference from the programs
	UPDATE_DOCS=1 CKPTD_BUILD=$(OUT) $(PYTHON) -m pytest -q $(wildcard tests/docs/test_reference_*.py)

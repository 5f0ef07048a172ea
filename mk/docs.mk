.PHONY: docs
docs: $(OUT)/ckptd-test ## Rewrite the manual's tables of flags, commands, routes, statistics and frameworks from the program
	UPDATE_DOCS=1 CKPTD_BUILD=$(OUT) $(PYTHON) -m pytest -q tests/app/test_app_manual.py

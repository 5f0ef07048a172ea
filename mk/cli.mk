# The manual page and the completion scripts, which ckpt prints itself.
CLI_EXTRAS := man/man1/ckpt.1 bash-completion/completions/ckpt zsh/site-functions/_ckpt \
	fish/vendor_completions.d/ckpt.fish

$(OUT)/share/man/%: PRINTED_BY := manual
$(OUT)/share/bash-completion/%: PRINTED_BY := completion bash
$(OUT)/share/zsh/%: PRINTED_BY := completion zsh
$(OUT)/share/fish/%: PRINTED_BY := completion fish
$(CLI_EXTRAS:%=$(OUT)/share/%): $(OUT)/ckpt
	@mkdir -p $(@D)
	@$< $(PRINTED_BY) >$@

.PHONY: install-cli-extras uninstall-cli-extras
install: install-cli-extras
install-cli-extras: $(CLI_EXTRAS:%=$(OUT)/share/%)
	for file in $(CLI_EXTRAS); do \
		install -D -m 644 $(OUT)/share/$$file "$(DESTDIR)$(PREFIX)/share/$$file" || exit; \
	done

uninstall: uninstall-cli-extras
uninstall-cli-extras:
	rm -f $(CLI_EXTRAS:%="$(DESTDIR)$(PREFIX)/share/%")

# Benchmarks: every executable file in bench/ is one, and so is every bench/NAME.c, built as $(OUT)/bench/NAME.
BENCH_PROGRAMS := $(patsubst %.c,$(OUT)/%,$(wildcard bench/*.c))
BENCH_SCRIPTS = $(sort $(shell find bench -maxdepth 1 -type f -perm -u+x))
BENCHES = $(foreach bench,$(BENCH_PROGRAMS) $(BENCH_SCRIPTS),$(if $(filter $(or $(BENCH),%),$(basename $(notdir $(bench)))),$(bench)))

$(OUT)/bench/%: $(OUT)/obj/bench/%.o $(OUT)/libserver.a $(OUT)/libcommon.a
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(SERVER_LIBS)

.PHONY: bench
bench: packages-bench ## Run the benchmarks in bench/, one after another; BENCH="a b" picks some by name
	$(if $(strip $(BENCHES)),,$(error bench/ has no benchmark named $(BENCH)))
	@$(MAKE) $(PARALLEL) -s all $(BENCH_PROGRAMS)
	@failed=; for bench in $(BENCHES); do \
		printf '\n== %s\n' $$bench; \
		CKPTD_BUILD=$(OUT) PYTHONPATH=tests $$bench $(ARGS) || failed="$$failed $$bench"; \
	done; [ -z "$$failed" ] || { echo "failed:$$failed" >&2; exit 1; }

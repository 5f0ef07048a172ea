# Fuzzing: libFuzzer with ASan and UBSan. Corpora, logs and findings stay in build/fuzz/.
# Replay a finding with build/fuzz/bin/PROGRAM FILE. FILE_FUZZERS share the program `file`, and the others have their own.
FILE_FUZZERS := torch legacy pickle safetensors metadata distcp gguf index zip hdf5 tar npy msgpack tensorflow standins scores
FUZZERS ?= $(FILE_FUZZERS) checkpoint survey range path rows tfevents json xorb shard
FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
SANITIZE_fuzz := $(SANITIZE_asan) -fsanitize=fuzzer-no-link
FUZZED_SOURCES := $(wildcard server/formats/*.c server/layouts/*.c server/export/*.c server/http/range.c \
	server/metrics/metric_*.c server/metrics/sheet_numbers.c server/metrics/tf*.c server/metrics/protobuf.c \
	server/metrics/crc32c.c server/hub/xorb.c server/hub/shard.c)
# The file fuzzers are one program with different seeds.
fuzz_program = $(OUT)/bin/$(if $(filter $(1),$(FILE_FUZZERS)),file,$(1))

.PHONY: fuzz fuzz-quick fuzz-seeds $(FUZZERS:%=fuzz-run-%)
fuzz: packages-fuzz ## Fuzz every parser for FUZZ_SECONDS (600) each; FUZZERS="torch json" picks some
	@$(MAKE) $(PARALLEL) -s VARIANT=fuzz CC='$(FUZZ_CC)' $(FUZZERS:%=fuzz-run-%)

fuzz-quick: ## Fuzz every parser for three seconds
	@$(MAKE) fuzz FUZZ_SECONDS=3

fuzz-seeds:
	@PYTHONPATH=tests $(PYTHON) tests/fuzz/seeds.py $(OUT)/corpus

$(OUT)/libfuzzed.a: $(call objects,$(FUZZED_SOURCES))
	@rm -f $@
	@$(AR) qcs $@ $^

.PRECIOUS: $(OUT)/bin/%
$(OUT)/bin/%: $(OUT)/obj/tests/fuzz/%.o $(OUT)/libfuzzed.a $(OUT)/libcommon.a
	@mkdir -p $(@D)
	@$(LINK) -fsanitize=fuzzer -o $@ $^ $(SERVER_LIBS)

$(FUZZERS:%=fuzz-run-%): fuzz-run-%: $$(call fuzz_program,$$*) fuzz-seeds
	@$< -max_total_time=$(FUZZ_SECONDS) -timeout=25 -malloc_limit_mb=64 -artifact_prefix=$(OUT)/$*- \
		$(OUT)/corpus/$* >$(OUT)/$*.log 2>&1 || { tail -n 60 $(OUT)/$*.log; exit 1; }
	@echo "fuzz $*: $$(grep '^Done' $(OUT)/$*.log)"

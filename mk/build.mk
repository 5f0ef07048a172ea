# Compiling and linking. VARIANT=asan or tsan builds under build/VARIANT with that sanitizer.
VERSION := $(shell cat VERSION)
VARIANT ?=
OUT := build$(if $(VARIANT),/$(VARIANT))

CFLAGS ?= -O2 -g
SANITIZE_asan := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZE_tsan := -O1 -fsanitize=thread
HARDEN := $(if $(VARIANT),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong)
# Only CI sets WERROR: a newer compiler's new warning must not stop a user's build.
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla $(if $(WERROR),-Werror)

CLIENT_PACKAGES := libcurl jansson libcrypto
SERVER_PACKAGES := $(CLIENT_PACKAGES) libmicrohttpd gnutls libpq libarchive libxxhash libdeflate liblz4 expat cjose
PROJECT_CPPFLAGS = -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DCKPTD_VERSION='"$(VERSION)"' -I. $(PACKAGE_CFLAGS)
# libdeflate has a pkg-config file only from 1.9.
WITHOUT_PC := $(shell pkg-config --exists libdeflate 2>/dev/null || echo libdeflate)
WITH_PC := $(filter-out $(WITHOUT_PC),$(SERVER_PACKAGES))
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(WITH_PC) 2>/dev/null))
CLIENT_LIBS = $(shell pkg-config --libs $(CLIENT_PACKAGES)) -lm
SERVER_LIBS = $(shell pkg-config --libs $(WITH_PC)) $(WITHOUT_PC:lib%=-l%) -lm

COMPILE = $(CC) $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(HARDEN) $(CFLAGS) $(SANITIZE_$(VARIANT)) -pthread -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZE_$(VARIANT)) -pthread -Wl,--as-needed,-z,relro,-z,now $(LDFLAGS)

objects = $(patsubst %.c,$(OUT)/obj/%.o,$(1))
COMMON_SOURCES := $(wildcard common/*.c common/*/*.c)
SERVER_SOURCES := $(filter-out server/app/main.c,$(wildcard storage/*.c server/*/*.c server/*/*/*.c))
CLI_SOURCES := $(wildcard clients/cli/*.c clients/cli/*/*.c)

# Each NAME here becomes `const struct asset NAME_assets[]`, made of the files in NAME_FILES.
ASSET_TABLES := client description migration schema web
description_FILES := $(wildcard server/api/descriptions/*.json)
migration_FILES := $(wildcard migrations/*.sql)
schema_FILES := $(wildcard server/api/schemas/*.json)

PROGRAMS := $(OUT)/ckptd $(if $(CLI_SOURCES),$(OUT)/ckpt)

.PHONY: all clean
all: $(PROGRAMS) ## Build build/ckptd and build/ckpt; installs nothing

clean: ## Remove build/
	rm -rf build

$(OUT)/obj/%.o: %.c VERSION
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -c -o $@ $<

# The folders are prerequisites too, so that a removed file leaves its table or archive.
.SECONDEXPANSION:
.PRECIOUS: $(OUT)/assets/%.c
$(OUT)/assets/%.c: $$($$*_FILES) $$(sort $$(dir $$($$*_FILES))) scripts/embed
	@mkdir -p $(@D)
	@scripts/embed $*_assets $($*_FILES) >$@

$(OUT)/libcommon.a: $(call objects,$(COMMON_SOURCES)) $(sort $(dir $(COMMON_SOURCES)))
$(OUT)/libserver.a: $(call objects,$(SERVER_SOURCES) $(ASSET_TABLES:%=$(OUT)/assets/%.c)) $(sort $(dir $(SERVER_SOURCES)))
$(OUT)/libcommon.a $(OUT)/libserver.a:
	@rm -f $@
	@$(AR) qcs $@ $(filter %.o,$^)

$(OUT)/obj/failpoint-armed.o: common/failpoint.c
	@mkdir -p $(@D)
	@$(COMPILE) -DCKPTD_FAILPOINTS -c -o $@ $<

# ckptd-test is ckptd with live failpoints.
$(OUT)/ckptd-test: $(OUT)/obj/failpoint-armed.o
$(OUT)/ckptd $(OUT)/ckptd-test: $(call objects,server/app/main.c) $(OUT)/libserver.a $(OUT)/libcommon.a
	@echo "LINK $@"
	@$(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(SERVER_LIBS)

$(OUT)/ckpt: $(call objects,$(CLI_SOURCES)) $(OUT)/libcommon.a
	@echo "LINK $@"
	@$(LINK) -o $@ $^ $(CLIENT_LIBS)

# tests/c/NAME.c becomes the cmocka program $(OUT)/tests/NAME.
$(OUT)/tests/%: $(OUT)/obj/tests/c/%.o $(OUT)/libserver.a $(OUT)/libcommon.a
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(SERVER_LIBS) -lcmocka
.PRECIOUS: $(OUT)/obj/%.o

-include $(shell find $(OUT)/obj -name '*.d' 2>/dev/null)

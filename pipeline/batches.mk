# A store for each subfolder. Example: make -j2 batches INPUT=crawl STORE=corpus

# The rules of text.mk have STORE in their targets, so this check is read before them.
ifneq ($(filter batches,$(MAKECMDGOALS)),)
ifneq ($(word 2,$(STORE))$(strip $(foreach sign,: ; = % | \ " `,$(findstring $(sign),$(STORE)))),)
$(error make cannot name a STORE that has a space or any of : ; = % | \ " `; give it a link to that folder)
endif
endif

# INPUT goes through the environment, where no sign in it needs quoting.
BATCHES = $(PYTHON) pipeline/batches.py $(1) "$$INPUT" "$(STORE)" $(COUNT_OPTIONS)

# A second make shares out the stale batches under -j, and goes on past one that fails.
.PHONY: batches
batches: | $(READY) ## Keep a store in STORE for each subfolder of INPUT, with COUNT_OPTIONS
	@stale=$$($(call BATCHES,list)) && \
	if [ -n "$$stale" ]; then $(MAKE) --no-print-directory --keep-going $$stale; fi

batch-%: FORCE
	@$(call BATCHES,$@)

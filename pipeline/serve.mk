PORT ?= 8000

.PHONY: serve
serve: $(STORE)/manifest.json $(MODEL) | $(READY) ## Serve STORE and MODEL on PORT, with the web page
	$(TALLYGRAM) serve "$(STORE)" "$(MODEL)" --port $(PORT)

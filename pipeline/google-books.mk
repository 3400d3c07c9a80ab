# Example: make google-books GOOGLE_CORPUS=eng-gb ORDERS=1-2 IMPORT_OPTIONS='--years 1950-2019'
GOOGLE_CORPUS ?= eng
RELEASE ?= 2020
ORDERS ?= 1
GOOGLE_STORE ?= build/google-$(GOOGLE_CORPUS)-$(RELEASE)-$(ORDERS)

.PHONY: google-books
google-books: $(GOOGLE_STORE)/manifest.json ## Download GOOGLE_CORPUS, RELEASE and ORDERS; it asks first

$(GOOGLE_STORE)/manifest.json: | $(READY)
	$(TALLYGRAM) import google-books --download --corpus $(GOOGLE_CORPUS) --release $(RELEASE) \
		--orders $(ORDERS) -o "$(GOOGLE_STORE)" $(IMPORT_OPTIONS)

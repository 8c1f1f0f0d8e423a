app: app.c

.PHONY: test
test:
	./app-instrumented

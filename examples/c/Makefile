# Trains a model, and runs it from C. PYTHON must have tensorbrook, with its capi extra.
PYTHON ?= python3
BUILD ?= build
CFLAGS ?= -O2 -Wall
TENSORBROOK := $(PYTHON) -m tensorbrook
MODEL := $(BUILD)/model

.PHONY: all libtensorflow clean

all: libtensorflow

$(MODEL)/saved_model.pb: model.py
	$(TENSORBROOK) run model.py $(MODEL)

# Through TensorFlow's C API.
libtensorflow: $(BUILD)/with_libtensorflow $(MODEL)/saved_model.pb
	$(BUILD)/with_libtensorflow $(MODEL)

$(BUILD)/lib/libtensorflow.so:
	$(TENSORBROOK) libtensorflow $(BUILD)

$(BUILD)/with_libtensorflow: with_libtensorflow.c $(BUILD)/lib/libtensorflow.so
	$(CC) $(CFLAGS) -I$(BUILD)/include $< -L$(BUILD)/lib -ltensorflow -Wl,-rpath,'$$ORIGIN/lib' -o $@

clean:
	rm -rf $(BUILD)

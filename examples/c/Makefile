# Trains a model, and runs it from C in both ways. PYTHON must have tensorbrook[capi].
PYTHON ?= python3
BUILD ?= build
CFLAGS ?= -O2 -Wall
TENSORBROOK := $(PYTHON) -m tensorbrook
MODEL := $(BUILD)/model

.PHONY: all compiled libtensorflow clean

all: compiled libtensorflow

$(MODEL)/saved_model.pb: model.py
	$(TENSORBROOK) run model.py $(MODEL)

# As a library of its own.
compiled: $(BUILD)/compiled
	$(BUILD)/compiled

$(BUILD)/libxor.a: $(MODEL)/saved_model.pb
	$(TENSORBROOK) compile $(MODEL) --out $(BUILD) --name xor --batch-size 4

$(BUILD)/compiled: compiled.c $(BUILD)/libxor.a
	$(CC) $(CFLAGS) -I$(BUILD) $^ -lm -pthread -o $@

# Through TensorFlow's C API.
libtensorflow: $(BUILD)/with_libtensorflow $(MODEL)/saved_model.pb
	$(BUILD)/with_libtensorflow $(MODEL)

$(BUILD)/lib/libtensorflow.so:
	$(TENSORBROOK) libtensorflow $(BUILD)

$(BUILD)/with_libtensorflow: with_libtensorflow.c $(BUILD)/lib/libtensorflow.so
	$(CC) $(CFLAGS) -I$(BUILD)/include $< -L$(BUILD)/lib -ltensorflow -Wl,-rpath,'$$ORIGIN/lib' -o $@

clean:
	rm -rf $(BUILD)

"""Samples give on every kind of device, and asynchronously, what they give on the CPU."""

import contextlib

import pytest

import tensorbrook as tf
from tensorbrook import extend
from tests.conformance.declaring import load_sample_files
from tests.conformance.results import assert_results_match
from tests.conformance.running import STATIC, Run, Trace, cotangents_for, outcome, stage, tier
from tests.devices import fakes

SAMPLES = [sample for file in load_sample_files() for sample in file.samples]
PLACES = ["CPU:1", "/device:LOG:0", "TOY:0", "COMPILING:0", "async"]


@pytest.fixture(scope="module", autouse=True)
def _devices():
    def register():
        extend.register_custom_device("/device:LOG:0", fakes.Recording())
        extend.register_device_type("TOY", lambda: [fakes.Toy()])
        extend.register_device_type("COMPILING", lambda: [fakes.Compiling()])
        fakes.add_kernels("TOY")

    with fakes.installed(register), fakes.logical_cpus(2), tier("off"):
        yield


def run_on(place, action):
    with tf.experimental.async_scope() if place == "async" else tf.device(place):
        return action()


def check(sample, place):
    expected = outcome(lambda: Run(tf, sample).eager())
    if isinstance(expected, Exception):
        with stage(sample, place), pytest.raises(type(expected)):
            run_on(place, lambda: Run(tf, sample).eager())
        return
    cotangents = cotangents_for(expected) if sample.gradient else None
    with contextlib.suppress(Exception):  # Not all that has floats has a gradient.
        wanted, cotangents = cotangents, None
        expected, cotangents = Run(tf, sample).eager(wanted), wanted
    with stage(sample, place):
        actual = run_on(place, lambda: Run(tf, sample).eager(cotangents))
        assert_results_match(actual, expected, sample)
    if not sample.traced or place not in ("TOY:0", "COMPILING:0", "GPU:0"):
        return
    expected = outcome(lambda: Trace(tf, sample, STATIC, cotangents)())
    if not isinstance(expected, Exception):
        with stage(sample, f"traced, on {place}"):
            actual = run_on(place, lambda: Trace(tf, sample, STATIC, cotangents)())
            assert_results_match(actual, expected, sample)


@pytest.mark.parametrize("place", PLACES)
def test_some_samples(place):
    for sample in SAMPLES[PLACES.index(place) :: 60]:
        check(sample, place)


@pytest.mark.slow
@pytest.mark.parametrize("place", PLACES)
def test_more_samples(place):
    for sample in SAMPLES[PLACES.index(place) + 1 :: 7]:
        check(sample, place)

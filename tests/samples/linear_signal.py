import io
import wave

import numpy as np

from tests.conformance import integers, normal, rejects, sample, uniform

WAVES = normal(2, 3, 5, dtype="complex128")
ONLY_ON_GPU = "TensorFlow has no CPU kernel for it"


def complexes(*shape):
    return normal(*shape, dtype="complex64")


def like_numpy(name, x, lengths=None, axes=None, norm=None):
    numpy_axes = axes or range(-len(lengths or x.shape), 0)
    expected = getattr(np.fft, f"{name}n")(x, lengths, numpy_axes, norm)
    return sample(f"signal.{name}nd", x, lengths, axes, norm).options(
        expected=expected, why=ONLY_ON_GPU
    )


def like_raw_numpy(name, x, **dtype):
    expected = getattr(np.fft, f"{name}n")(x, [2, 4], [0, 2])
    return sample(f"{name}nd", x, [2, 4], [0, 2], **dtype).options(
        expected=expected, why=ONLY_ON_GPU
    )


def wav(channels):
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((channels, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(range(100, 148)))
    return buffer.getvalue()


def stft_and_back(tf, x):
    window = tf.signal.inverse_stft_window_fn(3, tf.signal.hamming_window)
    spectra = tf.signal.stft(x, 7, 3, window_fn=tf.signal.hamming_window)
    return tf.signal.inverse_stft(spectra, 7, 3, window_fn=window)


SAMPLES = [
    *[
        sample(f"signal.{kind}{suffix}", x)
        for kind in ("fft", "ifft")
        for suffix, x in [("", complexes(2, 6)), ("2d", WAVES), ("3d", complexes(2, 3, 2))]
    ],
    sample("signal.fft", complexes(2, 0)).options(gradient=False),
    sample(lambda tf: [tf.signal.fft(np.arange(3.0)), tf.signal.ifft([1j, 2])]),
    rejects("signal.fft", normal(4)),
    rejects("signal.fft2d", complexes(4)),
    *[sample("signal.rfft", normal(2, 6), length) for length in (None, [5], [9])],
    sample("signal.rfft", normal(5, dtype="float64"), np.array([8], "int32")),
    sample("signal.rfft", normal(0, 4)).options(gradient=False),
    *[sample("signal.irfft", complexes(2, 4), length) for length in (None, [7], [10])],
    sample("signal.irfft", WAVES, [4]).options(gradient=False),
    sample("signal.rfft2d", normal(2, 3, 4)),
    sample("signal.rfft2d", normal(3, 4, dtype="float64"), [4, 5]),
    sample("signal.irfft2d", complexes(2, 4, 3), [4, 5]),
    sample("signal.rfft3d", normal(2, 3, 4)).options(gradient=False),
    sample("signal.irfft3d", WAVES).options(gradient=False),
    rejects("signal.rfft", complexes(4)),
    rejects("raw_ops.RFFT", input=normal(4), fft_length=[2, 2]),
    rejects("signal.irfft", normal(4)),
    rejects("raw_ops.RFFT", input=normal(4), fft_length=[8]),
    like_numpy("fft", WAVES, [3, 4], [0, 2], "ortho"),
    like_numpy("ifft", WAVES, None, [1], "forward"),
    like_numpy("rfft", WAVES.real, [4, 3], [2, 0], "forward"),
    like_numpy("irfft", WAVES, [2, 5], [0, 1]),
    like_numpy("rfft", WAVES.real),
    like_numpy("irfft", WAVES, [4, 6], None, "ortho"),
    like_raw_numpy("fft", WAVES),
    like_raw_numpy("ifft", WAVES),
    like_raw_numpy("rfft", WAVES.real, Tcomplex="complex128"),
    like_raw_numpy("irfft", WAVES, Treal="float64"),
    sample("signal.fftshift", normal(3, 4)),
    sample("signal.fftshift", normal(3, 5), -1),
    sample("signal.ifftshift", normal(3, 2, 5), (0, 2)),
    *[
        sample(f"signal.{name}", normal(2, 5), kind, norm=norm)
        for name, norm in [("dct", None), ("idct", "ortho")]
        for kind in (2, 3, 4)
    ],
    sample("signal.dct", normal(5, dtype="float64"), 1),
    sample("signal.dct", normal(2, 5, dtype="float64"), n=7, norm="ortho"),
    sample("signal.idct", normal(5), n=3),
    rejects("signal.dct", normal(4), 5),
    rejects("signal.dct", normal(4), 1, norm="ortho"),
    rejects("signal.dct", normal(4, 4), axis=0),
    *[
        sample(f"signal.{name}_window", length)
        for name in ("hann", "hamming", "kaiser", "vorbis")
        for length in (1, 5, np.int32(6))
    ],
    sample(lambda tf: tf.signal.hann_window(6, False, tf.float64)),
    sample(lambda tf: tf.signal.kaiser_window(6, 3.0, tf.float64)),
    sample("signal.kaiser_bessel_derived_window", 8, 4.0),
    rejects(lambda tf: tf.signal.hann_window(4, dtype=tf.int32)),
    sample("signal.frame", normal(2, 9), 4, 2),
    sample("signal.frame", normal(9, 2), 4, 3, True, 7.0, 0),
    sample("signal.frame", normal(9), 2, 4, pad_end=True),
    sample("signal.frame", normal(2, 7, 2), np.int32(3), np.int32(2), axis=1),
    sample("signal.frame", integers(3, low=0, high=9), 5, 1),
    rejects("signal.frame", normal(), 1, 1),
    sample("signal.overlap_and_add", normal(2, 3, 5), 2),
    sample("signal.overlap_and_add", normal(3, 2), np.int32(2)),
    rejects("signal.overlap_and_add", normal(3), 1),
    sample("signal.stft", normal(2, 14), 6, 3),
    sample("signal.stft", normal(11, dtype="float64"), 5, 4, 7, None, True),
    sample("signal.stft", normal(14), np.int32(5), np.int32(3)),
    sample("signal.inverse_stft", complexes(2, 3, 5), 6, 3),
    sample("signal.inverse_stft", complexes(3, 3), 6, 2, 4, None),
    sample(stft_and_back, normal(16)),
    sample("signal.mdct", normal(2, 16), 8),
    sample("signal.mdct", normal(10, dtype="float64"), 8, None, True, "ortho"),
    sample("signal.inverse_mdct", normal(2, 3, 4)),
    sample("signal.inverse_mdct", normal(3, 4), None, "ortho"),
    rejects("signal.mdct", normal(12), 6),
    sample("signal.linear_to_mel_weight_matrix").options(atol=2e-5),
    sample(
        lambda tf, bins: tf.signal.linear_to_mel_weight_matrix(
            4, bins, 16000, 0.0, 8000.0, tf.float64
        ),
        np.int32(9),
    ),
    rejects("signal.linear_to_mel_weight_matrix", upper_edge_hertz=5000.0),
    rejects("signal.linear_to_mel_weight_matrix", 0),
    sample("signal.mfccs_from_log_mel_spectrograms", normal(2, 6)),
    *[
        sample(
            "raw_ops.AudioSpectrogram", input=x, window_size=6, stride=4, magnitude_squared=flag
        ).options(gradient=False)
        for x, flag in [(normal(20, 2), True), (normal(6, 1), False), (normal(3, 1), False)]
    ],
    sample(
        "raw_ops.Mfcc", spectrogram=uniform(2, 3, 129, low=0, high=4), sample_rate=16000
    ).options(gradient=False, atol=1e-5),
    rejects("raw_ops.Mfcc", spectrogram=normal(1, 1, 9), sample_rate=0),
    sample("audio.decode_wav", wav(2)),
    sample("audio.decode_wav", wav(2), 3, 14),
    sample("audio.decode_wav", wav(3), 1, 2),
    rejects("audio.decode_wav", wav(1)[:-9]),
    rejects("audio.decode_wav", b"OggS" + bytes(60)),
    sample("audio.encode_wav", normal(9, 2), 44100),
    rejects("audio.encode_wav", normal(9, 2), 0),
]

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from yolojax.models.convolutions import convolve

LAYOUT = {"dimension_numbers": ("NHWC", "HWIO", "NHWC"), "feature_group_count": 1}


def ours(x, kernel):
    return convolve(x, kernel, (1, 1), [(len(kernel) // 2,) * 2] * 2, **LAYOUT)


def by_definition(x, kernel, cotangent):
    """The output and both gradients in float64, one tap of the kernel at a time."""
    margin, (_, height, width, _) = len(kernel) // 2, x.shape
    padded = np.pad(x.astype(float), [(0, 0), (margin, margin), (margin, margin), (0, 0)])
    output, of_x, of_kernel = 0, np.zeros_like(padded), np.zeros(kernel.shape)
    for row, column in np.ndindex(kernel.shape[:2]):
        window, tap = np.s_[:, row : row + height, column : column + width], kernel[row, column]
        output += padded[window] @ tap
        of_x[window] += cotangent @ tap.T
        of_kernel[row, column] = np.tensordot(padded[window], cotangent, ([0, 1, 2], [0, 1, 2]))
    return output, of_x[:, margin : margin + height, margin : margin + width], of_kernel


@pytest.mark.parametrize(
    ("side", "shape"),
    [(1, (2, 5, 7, 6)), (3, (2, 32, 28, 64)), (3, (3, 19, 30, 70)), (3, (1, 1, 1601, 64))],
    ids=["pointwise", "whole tiles", "ragged tiles", "one row"],
)
def test_the_quick_routes_give_the_convolution_and_its_gradients(side, shape):
    rng = np.random.default_rng(0)
    x, kernel = rng.normal(1, 1, shape).astype("f4"), rng.normal(size=(side, side, shape[-1], 65))
    kernel, cotangent = kernel.astype("f4"), rng.normal(size=(*shape[:3], 65))
    assert "conv_general_dilated" not in str(jax.make_jaxpr(ours)(x, kernel))

    @jax.jit
    def everything(x, kernel, cotangent):
        output, backward = jax.vjp(ours, x, kernel)
        return output, *backward(cotangent)

    pairs = everything(x, kernel, cotangent), by_definition(x, kernel, cotangent)
    for got, wanted in zip(*pairs, strict=True):
        assert np.abs(got - wanted).max() < 1e-5 * np.abs(wanted).max()


def test_bfloat16_is_rounded_once_and_images_stay_apart():
    rng = np.random.default_rng(0)
    x, kernel = (rng.normal(size=s).astype(jnp.bfloat16) for s in ((2, 29, 29, 64), (3, 3, 64, 64)))
    wanted, *_ = by_definition(x[:1], kernel.astype(float), np.zeros(x[:1].shape))
    x[1] = np.nan
    got = jax.jit(ours)(x, kernel)
    assert got.dtype == jnp.bfloat16
    np.testing.assert_allclose(np.asarray(got[:1], float), wanted, rtol=2**-8, atol=1e-3)

"""Every built-in operation beside NumPy, so that each argument is seen to reach its place."""

import kiln
import numpy as np
from support import Case, assert_close, floats, nans, q8_0, softmax


class Products(Case):
    def test_matmul_with_bias_and_residual_on_slices(self) -> None:
        matmul = self.tuner.prepare("matmul", "q8_0", m=(1, 8), n=20, k=64, bias=True, residual=True)
        self.assertEqual(matmul.arguments, ("weights", "x", "y", "bias", "residual"))
        self.assertEqual([result.shape["m"] for result in matmul.results], [1, 2, 4, 8])
        (blocks, weights), bias = q8_0(20, 64), floats(20)
        for m in (1, 5):
            x, whole = floats(m, 100)[:, 4:68], floats(m, 30)
            expected = whole.copy()
            expected[:, :20] += x @ weights.T + bias
            matmul(blocks, x, whole[:, :20], bias=bias, residual=whole[:, :20])
            assert_close(whole, expected, 2e-2)

    def test_matmul_of_packed_weights(self) -> None:
        (blocks, weights), x, y = q8_0(20, 64), floats(64), nans(20)
        layout = self.tuner.preferred_layout("q8_0")
        matmul = self.tuner.prepare("matmul", "q8_0", m=1, n=20, k=64, layout=layout)
        matmul(kiln.pack(blocks, "q8_0", n=20, k=64, layout=layout), x, y)
        assert_close(y, weights @ x, 2e-2)
        with self.refusal(r"weights must have shape \(2176,\)"):
            matmul(blocks, x, y)
        with self.refusal("take 2040 bytes, but these have 1360"):
            kiln.pack(blocks, "q8_0", n=20, k=96, layout=layout)

    def test_batched_and_transposed_matmul(self) -> None:
        weights, x, y = floats(2, 7, 5), floats(2, 7, 3), nans(2, 3, 5)
        fields = {"batch": 2, "x_transposed": True, "weights_transposed": True}
        self.tuner.prepare("matmul", "f32", kernels=(), m=3, n=5, k=7, **fields)(weights, x, y)
        assert_close(y, x.transpose(0, 2, 1) @ weights)

    def test_dense_matmul_has_one_type(self) -> None:
        weights, x, y = floats(16, 32, dtype="f2"), floats(8, 32, dtype="f2"), nans(8, 16, dtype="f2")
        self.tuner.tune_matmul(8, 16, 32, "f16")(weights, x, y)
        assert_close(y, x.astype(float) @ weights.T, 1e-2)

    def test_norm_and_fusions(self) -> None:
        x, gain, (one, first), (two, second) = floats(2, 64), floats(64), q8_0(16, 64), q8_0(16, 64)
        normed = x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.5) * gain
        y = nans(2, 64)
        self.tuner.prepare("rmsnorm", m=2, n=64)(gain, x, y, eps=0.5)
        assert_close(y, normed)
        y = nans(2, 16)
        self.tuner.prepare("rmsnorm_matmul", "q8_0", m=2, n=16, k=64)(gain, one, x, y, eps=0.5)
        assert_close(y, normed @ first.T, 2e-2)
        self.tuner.prepare("swiglu", "q8_0", m=2, n=16, k=64)(one, two, x, y)
        assert_close(y, x @ first.T / (1 + np.exp(-x @ first.T)) * (x @ second.T), 3e-2)

    def test_qkv_into_parts_of_one_array(self) -> None:
        (blocks, weights), x, y, bias = q8_0(32, 64), floats(3, 64), nans(3, 32), floats(32)
        qkv = self.tuner.prepare("qkv", "q8_0", m=3, n=16, kv=8, k=64, bias=True)
        qkv(*np.split(blocks, [16, 24]), x, *np.split(y, [16, 24], 1), *np.split(bias, [16, 24]))
        assert_close(y, x @ weights.T + bias, 2e-2)

    def test_experts(self) -> None:
        (blocks, weights), x, y = q8_0(4, 16, 32), floats(3, 32), nans(3, 2, 16)
        ids = np.array([[0, 3], [2, 2], [1, 0]], np.int32)
        self.tuner.prepare("matmul_id", "q8_0", m=3, n=16, k=32, experts=4, used=2)(blocks, ids, x, y)
        assert_close(y, np.einsum("munk,mk->mun", weights[ids], x), 2e-2)

    def test_convolution(self) -> None:
        weights, x, y = floats(3, 2, 4, 5), floats(2, 6, 7, 4), nans(2, 4, 6, 5)
        self.tuner.tune_operation("convolution", (2, 4, 6, 7, 5, 3, 2))(weights, x, y)
        windows = np.lib.stride_tricks.sliding_window_view(x, (3, 2), (1, 2))
        assert_close(y, np.einsum("bhwcij,ijcf->bhwf", windows, weights))


class Attention(Case):
    def test_caches_in_any_order_of_axes(self) -> None:
        q, out, lengths = floats(2, 4, 32), nans(2, 4 * 32), np.array([3, 8], np.int32)
        keys = floats(2, 2, 8, 32, dtype="f2").transpose(0, 2, 1, 3)
        values = floats(2, 8, 2, 32, dtype="f2")
        attention = self.tuner.prepare("attention", "f16", m=2, heads=4, kv_heads=2, head_size=32, context=8)
        attention(q, keys, values, lengths, out, scale=0.25)
        for row, length in enumerate(lengths):
            k, v = (cache[row, :length].repeat(2, 1) for cache in (keys, values))
            expected = np.einsum("ht,thd->hd", softmax(np.einsum("hd,thd->ht", q[row], k) / 4), v)
            assert_close(out[row], expected.ravel(), 2e-3)
        with self.refusal("first axis needs 2"):
            attention(q, keys[:1], values, lengths, out)
        with self.refusal(r"k_cache must have shape \(any, 8, 2, 32\)"):
            attention(q, keys[:, :4], values, lengths, out)

    def test_a_paged_cache_of_blocks_is_written_and_read(self) -> None:
        shape = {"m": 1, "heads": 2, "kv_heads": 2, "head_size": 32, "context": 8, "page_size": 4}
        q, k, v, turned, out = floats(2, 32), floats(2, 32), floats(2, 32), nans(2, 32), nans(2, 32)
        cache, pages = np.zeros((3, 2, 4, 2, 34), np.uint8), np.array([[2, 0]], np.int32)
        caches = cache[:, 0], cache[:, 1]
        angles, one = floats(16), np.ones(1, np.int32)
        append = self.tuner.prepare("rope_append", "q8_0", kernels=(), **shape)
        append(q, k, v, *caches, angles, one, pages, slots=one - 1, q_out=turned)
        assert_close(turned.view(np.complex64), q.view(np.complex64) * np.exp(1j * angles))
        self.assertEqual([page.any() for page in cache], [False, False, True])
        self.tuner.prepare("attention", "q8_0", kernels=(), **shape)(turned, *caches, one, out, pages)
        assert_close(out, v, 1e-2)

    def test_prefill(self) -> None:
        q, (k, v), out = floats(2, 5, 3, 8), floats(2, 5, 2, 3, 8).transpose(2, 0, 1, 3, 4), nans(2, 5, 3, 8)
        prefill = self.tuner.prepare(
            "prefill_attention", tokens=5, heads=3, head_size=8, batch=2, causal=False
        )
        prefill(q, k, v, out, scale=1)
        assert_close(out, np.einsum("bhts,bshd->bthd", softmax(np.einsum("bthd,bshd->bhts", q, k)), v))
        with self.refusal("k and v must have the same strides"):
            prefill(q, k, v.copy(), out)


class Tensors(Case):
    def test_rows_of_several_axes_in_place(self) -> None:
        x, gain = floats(2, 3, 10), floats(10)
        y = x.copy()
        self.tuner.tune_operation("softmax", x.shape)(y, y)
        assert_close(y, softmax(x))
        self.tuner.tune_operation("layernorm", x.shape)(x, y, gain=gain, eps=0)
        assert_close(y, (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True) * gain)

    def test_elementwise_with_a_repeated_operand(self) -> None:
        a, b, y = floats(5), floats(3, 5), nans(3, 5)
        self.tuner.prepare("elementwise", m=(3, 4), n=5, function="multiply", a_axes="n")(a, b, y)
        assert_close(y, a * b)

    def test_reduction_and_transpose(self) -> None:
        x, indices, y = floats(2, 3, 4), np.zeros((3, 4), np.int64), nans(3, 4, 2)
        self.tuner.prepare("reduction", m=2, n=3, k=4, function="argmax", axis=0)(x, indices)
        np.testing.assert_array_equal(indices, x.argmax(0))
        transpose = self.tuner.prepare("transpose", m=2, n=3, k=4, permutation="nkml")
        transpose(x, y)
        np.testing.assert_array_equal(y, x.transpose(1, 2, 0))
        with self.refusal(r"y must have shape \(3, 4, m=2\)"):
            transpose(x, nans(2, 3, 4))

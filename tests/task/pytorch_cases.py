"""Expressions that test_against_pytorch.py gives to both the interpreter and PyTorch.

A pair is what the task says, and then what PyTorch is asked instead.
"""

Case = str | tuple[str, str]


def each(template: str, words: str) -> list[Case]:
    return [template.replace("$", word) for word in words.split()]


def lines(text: str) -> list[Case]:
    return [line.strip() for line in text.strip().splitlines()]


POINTWISE = [
    *each(
        "$(edge)",
        """exp expm1 exp2 log log1p log2 log10 sqrt rsqrt square reciprocal sin cos tan asin acos
        atan sinh cosh tanh erf erfc floor ceil trunc round frac abs neg negative sign logit isnan
        isinf isfinite logical_not""",
    ),
    *each("$(i)", "exp sqrt square floor abs neg sign isnan isfinite logical_not bitwise_not"),
    *each(
        "$(edge[:, None], edge)",
        """atan2 add sub subtract mul multiply div divide floor_divide remainder fmod maximum
        minimum logaddexp xlogy lt le gt ge eq ne logical_and logical_or logical_xor max min pow""",
    ),
    *each(
        "$(i, j)",
        """add sub mul div floor_divide remainder fmod maximum minimum lt ge eq bitwise_and
        bitwise_or bitwise_xor""",
    ),
    *each("edge ** $", "0 1 2 3 4 5 -1 -2 0.5 -0.5 1.5 2.0"),
    *each("i $ j", "+ - * / // % & | ^ < <= > >= == !="),
    *each("x $ 0.75", "+ - * / // % < >="),
    *each("mask $ (x > 0)", "& | ^ + * == !="),
    *lines("""
        bitwise_left_shift(j, 29) + bitwise_right_shift(j, 2)
        (i << 3) + (i >> 1) + ~i
        j * 1000000007
        i ** 3 + i ** 0
        2 ** x
        -x ** 2 + 2 ** -1 - 3 * -y / 2 // 0.5 % 3
        x - y - v + 7 // 2 * (-7 % 3) + 1 / 4
        i + mask + 1
        i * 0.5
        ~mask & (x > 0) | (y < 0) ^ mask
        add(x, y, alpha=3) - sub(x, v, alpha=0.5)
        div(x, y, rounding_mode='floor') + div(x, y, rounding_mode='trunc')
        div(i, j, rounding_mode='floor') * 100 + div(i, j, rounding_mode='trunc')
        logit(edge, 0.01)
        lerp(x, y, 0.3) + lerp(x, y, p)
        addcmul(x, y, v, value=2) + addcdiv(x, y, v, value=-1)
        clamp(edge, -1, 0.5)
        clamp(edge, min=0) + clip(edge, max=2)
        clamp(x, y, v)
        clamp(i, -2, 3)
        clamp_min(edge, 1) - clamp_max(edge, 1)
        where(x > 0, x, v)
        where(mask, i, 0)
        mask.where(x > 0, y > 0)
        where(mask, 1.5, i)
        masked_fill(x, mask[0], float('-inf'))
        i.masked_fill(mask, 4)
        nan_to_num(edge)
        nan_to_num(edge, 1.0, posinf=2.0, neginf=-3.0)
        x * math.sqrt(x.shape[-1]) / math.pi + math.e + math.floor(2.5)
        x if x.ndim > 1 and not x.size(0) == 1 else v
    """),
    ("cdiv(i, 4)", "(i + 3) // 4"),
    ("-0.5 < x <= y", "(-0.5 < x) & (x <= y)"),
    ("max(edge, 0.0) + min(1, edge)", "relu(edge) + edge.clamp(max=1)"),
]

ACTIVATIONS = [
    *each(
        "$(edge)",
        """relu relu6 leaky_relu elu celu selu sigmoid logsigmoid silu mish softplus softsign
        hardtanh hardsigmoid hardswish hardshrink softshrink tanhshrink""",
    ),
    *each("$(edge, 0.25)", "leaky_relu elu celu softplus hardshrink softshrink"),
    *lines("""
        gelu(x * 4)
        gelu(edge, approximate='tanh')
        softplus(edge, beta=2, threshold=1)
        hardtanh(edge, -2, 3)
        threshold(edge, 0.5, -4)
        relu(i)
        prelu(image, channel) + prelu(image, v[:1])
        glu(image, 1)
        glu(x[:, 1:])
        dropout(x, 0.1, training=False)
    """),
]

CREATION = [
    *each("(x * 9).$()", "double float half bfloat16 int long bool"),
    *lines("""
        edge.to(torch.bfloat16)
        (edge * 1e-7).to(torch.float16)
        i.type_as(x)
        i.to(x.dtype)
        (i * 2 ** 31 + 5).int()
        arange(7) * x
        arange(2, 19, 3)
        arange(9, -2, -2, dtype=torch.int32)
        arange(0.5, 3, 0.5) * x[:, 0]
        linspace(-1, 2, 7) * x
        eye(5, 7) * x + eye(7)[0]
        zeros(5, 1) + ones((7,)) + full((5, 7), 2.5) * x
        zeros_like(x) + ones_like(i) + full_like(x, 3)
        full_like(i, 3)
        one_hot(labels, 7)
        x / numel(x) * x.size(1) * x.size()[0]
    """),
    ("f32(x) + f16(y) + bf16(v) + f64(i)", "x.float().double() + y.half() + v.bfloat16() + i"),
    ("empty_like(x)", "zeros_like(x)"),
    ("i32(x * 5) + i64(y * 5)", "(x * 5).int() + (y * 5).long()"),
]

SHAPES = lines("""
    reshape(image, (4, -1, 7))
    image.view(2, 2, 2, 63).permute(3, 0, 2, 1).reshape(9, -1)
    image.view(*image.shape[:2], -1)
    image.reshape(image.shape[:-1] + (3, 3))
    x.T.reshape_as(y) + x.view_as(y)
    flatten(image)
    image.flatten(1, 2)
    image.unflatten(-1, (3, -1))
    squeeze(image[:1, :, :1])
    image[:1, :, :1].squeeze(2).squeeze(1).unsqueeze(-2)
    permute(image, (2, 0, 3, 1))
    transpose(image, -1, 1) + swapaxes(image, 1, 3)
    t(x).contiguous().clone().detach()
    image.mT
    movedim(image, 1, -1)
    v.expand(3, -1) + broadcast_to(v, (2, 1, 7))
    v.expand_as(x)
    x.repeat(2, 1, 3)
    tile(x, (2,))
    repeat_interleave(x, 3, dim=1)
    x.repeat_interleave(2)
    narrow(image, 2, -4, 3)
    select(image, 1, -1)
    select_scatter(x, v, 0, -2)
    slice_scatter(x, y[:, :3], 1, 1, 99, 2) + slice_scatter(x, y[:2], end=2)
    as_strided(x, (3, 2, 4), (8, 0, 2), 3)
    flip(image, (0, 3))
    roll(image, (2, -11), (2, 3))
    roll(x, 9)
    pad(image, (1, 2, 0, 3))
    pad(x, (-1, 2, 2, -2), value=1.5)
    pad(pad(x, (1, 1), value=2), (2, 0, 1, 0), value=-1)
    pad(i, (1, 1), value=3)
    pad(x.flatten(), (3, 4)).reshape(6, 7)
    pad(image, (2, 3, 1, 0), mode='reflect')
    pad(image, (2, 3, 0, 9), mode='replicate')
    pad(image, (2, 3, 7, 1), mode='circular')
    cat([x, y[:, :2], i], 1)
    concat((x, y)) + concatenate([y, x], dim=-2)
    cat([mask, ~mask])
    stack([x, y, x * y], -1)
    stack([v, v], dim=0)
    split(x, 3, 1)[2]
    split(x, [2, 4, 1], dim=-1)[1]
    chunk(x, 3, -1)[1]
    unbind(x, 1)[3]
    tril(image) + 2 * triu(image, 2)
    tril(i, -1) + triu(i, 99)
    gather(x, 1, labels[:4, None].expand(4, 3))
    gather(x, 0, (i % 5)[:2, :6])
    index_select(image, 2, labels)
    embedding(i % 5, x)
    x[1]
    x[-1, 2]
    x[(1, 2)] + x[[1, 2]]
    x[1:-1, ::2]
    x[-99:99, 5:]
    image[..., None, 1::3]
    image[None, 0, ..., 2]
    image[:, :, labels]
    image[:, labels % 4, labels]
    image[labels % 2, :, labels[:, None]]
    image[1, :, labels, 2:]
    x[i % 5 - 5]
    x[arange(5), labels]
    x[:, [3, -1, 0]]
    v[argmax(x, 1)]
""")
SHAPES += [("x[::-1, 5:0:-2]", "x.flip(0)[:, [5, 3, 1]]")]

FOLDS = "sum prod mean amax amin argmax argmin any all var std logsumexp"
REDUCTIONS = [
    *each("$(rough, 0)", FOLDS),
    *each("$(rough, dim=-1, keepdim=False)", FOLDS),
    *each("$(image[:, :1], 1)", "sum mean amax argmin logsumexp"),
    *each("$(image, (0, 2))", "sum mean amax amin var std logsumexp"),
    *each("$(i, 1)", "sum prod amax amin argmax argmin any all"),
    *each("$(j, 1)", "sum amax cumsum"),
    *each("$(mask, 0)", "sum amax amin any all cumsum"),
    *each("norm(rough, $, 1)", "0 1 2 3 inf -inf"),
    *each("$(rough, 1)", "cumsum cumprod"),
    *each("$(image, 1)", "cumsum cumprod"),
    *each("$(rough, 1).values", "max min cummax cummin"),
    *each("$(rough, 1)[1]", "max min cummax cummin"),
    *each("$(i, 0).indices", "max min cummax cummin"),
    *lines("""
        sum(image, dim=None)
        argmax(image, dim=None, keepdim=False)
        sum(i, axis=0, dtype=torch.float64)
        var(x, 1, unbiased=False) + std(x + 1000, 1, correction=2)
        vector_norm(image, ord=2, dim=(1, 3))
        logsumexp(x * 1000, 1)
    """),
    ("argmax(image, [1, 2])", "argmax(image.flatten(1, 2), 1)[:, None]"),
    ("max(x, 1) + 1", "amax(x, 1) + 1"),
]

NORMS = [
    *each("$(rough, -1)", "softmax log_softmax softmin"),
    *each("$(image * 500, dim=1)", "softmax log_softmax"),
    *lines("""
        layer_norm(x + 1000, [7], v, y[0])
        layer_norm(image, image.shape[1:], eps=0.1)
        layer_norm(rough, (7,))
        rms_norm(x * 1e-8, [7])
        rms_norm(image, (7, 9), image[0, 0], 1e-3)
        group_norm(image, 2, channel, channel * 2)
        group_norm(image, 4, eps=0.5) + group_norm(image, 1)
        instance_norm(image)
        instance_norm(image, weight=channel, bias=-channel, eps=0.1)
        instance_norm(image, channel, abs(channel), use_input_stats=False)
        batch_norm(image, channel, abs(channel), channel, channel)
        batch_norm(image, None, None, channel, training=True)
        batch_norm(x, None, None, training=True)
        normalize(image)
        normalize(x * mask[:, :1], p=1, dim=-1)
    """),
]

LOSSES = [
    *[
        f"{call}, reduction='{reduction}')"
        for reduction in ("mean", "sum", "none")
        for call in (
            "cross_entropy(x, labels",
            "cross_entropy(x + 1000, some_labels, abs(v)",
            "cross_entropy(x, some_labels, abs(v), label_smoothing=0.2",
            "cross_entropy(x, labels, ignore_index=3, label_smoothing=0.1",
            "cross_entropy(image, argmin(image * image, 1)[:, 0], abs(channel)",
            "cross_entropy(x, p, abs(v), label_smoothing=0.3",
            "cross_entropy(v, labels[0]",
            "nll_loss(x, some_labels, abs(v)",
            "mse_loss(x, y",
            "l1_loss(x, y",
            "smooth_l1_loss(x, y, beta=0.7",
            "huber_loss(x, y, delta=0.6",
            "kl_div(x, p * mask",
            "binary_cross_entropy(p, p.flip(0), abs(v)",
            "binary_cross_entropy_with_logits(x * 90, p, abs(v), pos_weight=abs(y[0])",
            "soft_margin_loss(x, sign(y)",
            "margin_ranking_loss(x, y, sign(p - 0.5), 0.2",
            "triplet_margin_loss(x, y, p, swap=True",
        )
    ],
    *lines("""
        cross_entropy(rough[:5], labels, reduction='none')
        cross_entropy(x, labels * 0 - 100)
        nll_loss(x, labels, ignore_index=3)
        smooth_l1_loss(x, y, beta=0)
        kl_div(x, y, reduction='batchmean', log_target=True)
        binary_cross_entropy(round(p), p)
        binary_cross_entropy_with_logits(x, p)
        cosine_similarity(x * mask[:, :1], y)
        cosine_similarity(x, v, dim=-1)
        pairwise_distance(x, y) + pairwise_distance(x, y, 1, keepdim=True)
    """),
]

WINDOWS = [
    *[
        f"{kind}_pool{rank}d({source}, {options})"
        for kind in ("max", "avg")
        for rank, source in ((1, "image[0]"), (2, "image"), (2, "image[0]"), (3, "image[None]"))
        for options in ("2", "3, 2, 1", "3, stride=1, padding=1", "2, 3, 1, ceil_mode=True")
    ],
    *[
        f"adaptive_{kind}_pool{call}"
        for kind in ("max", "avg")
        for call in (
            "1d(image[0], 3)",
            "2d(image, 1)",
            "2d(image, (3, 11))",
            "3d(image, (2, 7, 4))",
        )
    ],
    *lines("""
        max_pool1d(rough, 2, 1)
        max_pool2d(image, (2, 3), (1, 2), (1, 0), dilation=(3, 2), ceil_mode=True)
        avg_pool2d(image, 4, 3, 1, True, False)
        avg_pool2d(image, (4, 2), 2, ceil_mode=True)
        avg_pool2d(image, 3, 2, 1, divisor_override=5)
        image.unfold(2, 3, 2)
        conv1d(image[:, :2, 0], filters[:, :, 0], stride=2, padding=3)
        conv2d(image, filters, v[:6], groups=2)
        conv2d(image[0, :2], filters, stride=(2, 3), padding=(2, 1), dilation=2)
        conv2d(image, filters[:4, :1], padding='same', groups=4)
        conv3d(image[:, None], filters[:, None], padding='valid')
        conv_transpose1d(image[:, :, 0], filters[:4, :, 0], stride=3)
        conv_transpose2d(image, filters[:4], channel, 2, (1, 2), 1, 2, (1, 2))
        conv_transpose3d(image[:, None], filters[:1, None], stride=2, padding=1)
    """),
]

PRODUCTS = lines("""
    x @ y.T
    x @ v
    v @ y.T
    v @ v
    x @ image
    matmul(image.mT, v)
    image[:, :1].mT @ image[0]
    i @ i.T
    mm(x.T, y)
    bmm(image[0], image[1].mT)
    mv(x, v) + dot(v, y[0])
    outer(v, x[:, 0])
    linear(image.mT, x, y[:, 0])
    addmm(v, x.T, y, beta=0.5, alpha=2)
    scaled_dot_product_attention(image, image[:, :, :5], -image[:, :, 2:])
    scaled_dot_product_attention(image, image, image, is_causal=True, scale=0.5)
    scaled_dot_product_attention(image[:, :, :5], image, image, mask & mask[:, :1])
""")

CASES = [
    *POINTWISE,
    *ACTIVATIONS,
    *CREATION,
    *SHAPES,
    *REDUCTIONS,
    *NORMS,
    *LOSSES,
    *WINDOWS,
    *PRODUCTS,
]

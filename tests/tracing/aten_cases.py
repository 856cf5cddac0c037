"""Expressions for test_aten_lowering.py, over the tensors and the random arguments that it makes.

x, y, p (in 0 to 1), i (integers) and mask share a shape of three axes, and v is as long as the
last. d is an axis of it, which may be negative, and keep is a bool. line, image and volume have a
batch, four channels and 1 to 3 further axes; k, s, pad, dil and g are a window's arguments.
"""

CASES = {
    "pointwise": """
    x + y * 2 - v / 3 + (1 - x) + torch.add(x, y, alpha=0.5) + torch.rsub(x, y, alpha=2)
    x.exp() + x.expm1() + x.exp2() + p.log() + p.log1p() + p.log2() + p.log10() + p.sqrt()
    x.sin() + x.cos() + p.tan() + p.asin() + p.acos() + x.atan() + x.sinh() + x.cosh() + x.tanh()
    x.erf() + x.erfc() + torch.atan2(x, y) + p.rsqrt() + p.reciprocal() + x.square() + x.abs()
    (3 * x).floor() + (3 * x).ceil() + (3 * x).round() + (3 * x).trunc() + x.frac() + x.sign()
    x**2 + p**1.5 + 2**x + p**y + torch.multiply(x, -y) + torch.true_divide(x, 3) + 2 / p
    x // 0.3 + x % 0.7 + x.fmod(0.4) + torch.div(x, 0.3, rounding_mode='trunc')
    i // 3 + i % 4 + (i & 6) + (i | 1) + (i ^ 5) + ~i + (i << 2) + (i >> 1) + i * mask
    i.int() + i[0, 0, 0]
    i / 2 + i * 0.5 + mask.to(x.dtype) + (x * 5).long()
    torch.max(x, y) + torch.min(x, v) + torch.logaddexp(x, y) + torch.xlogy(x, p)
    x.clamp(-0.5, 0.5) + x.clamp(min=y) + x.clamp_max(0.1) + x.clip(max=1) + p.logit(0.1)
    torch.lerp(x, y, p) + torch.lerp(x, y, 0.3) + torch.addcmul(x, y, p, value=2) + x.addcdiv(y, p)
    torch.where(x > y, x, 0.5) + torch.where(mask, 1.0, y) + x.masked_fill(x <= 0.1, -math.inf)
    (x < 0) & (y >= 0) | (i == 2) ^ (i != 3) & ~mask | torch.logical_xor(x > 1, mask)
    x.log().nan_to_num(1.5) + x.log().isnan() + (1 / i).isinf() + x.log().isfinite()
    x.round(decimals=1) + torch.fmax(x, y) + x.sinc() + x.deg2rad() + torch.heaviside(x, y)
    x.half().to(x.dtype) + x.bfloat16().to(x.dtype) + x.type_as(i) + x.bool()
    x.asinh() + (1e12 * x).asinh() + (1 / p).acosh() + p.atanh() + x.hypot(y) + (0 * x).signbit()
    x.isclose(y, 0.5, 0.1) ^ (torch.cdist(x, y, k) > 2).any(2, True)
    2**i + F.hardtanh(i, -2, 3) + v.masked_fill(mask, 3)
    """,
    "activations": """
    F.relu(x) + F.relu6(9 * x) + F.leaky_relu(x, 0.2) + F.prelu(x, v[:1]) + F.elu(x, 0.7)
    F.celu(x, 0.7) + F.selu(x) + F.gelu(x) + F.gelu(x, approximate='tanh') + F.silu(x) + F.mish(x)
    x.sigmoid() + F.logsigmoid(x) + F.softplus(x, 2, 1) + F.softsign(x) + F.tanhshrink(x)
    F.hardtanh(x, -0.3, 0.6) + F.hardsigmoid(4 * x) + F.hardswish(4 * x) + F.threshold(x, 0.1, 3)
    F.hardshrink(x, 0.3) + F.softshrink(x, 0.3) + F.dropout(x, 0.5, False) + F.dropout(x, 0.0)
    F.glu(image, 1) + F.prelu(image, channel)[:, :2] + F.rrelu(image)[:, 2:]
    """,
    "shapes": """
    x.reshape(-1, n).t() * 2
    x.permute(2, 0, 1).flatten(1).unsqueeze(d).squeeze(d) + 1
    x.transpose(d, 0).contiguous().view(-1) + x.mT.ravel() + x.movedim(d, 1).flatten()
    image.unflatten(1, (2, 2)).swapaxes(0, 2) * 2
    v.expand(2, n) + v.expand_as(x)[0, 0] + v.broadcast_to(3, n)[1]
    x.repeat(2, 1, k).sum(d) + x.tile(2, 1, k).sum(d)
    x.repeat_interleave(k, d) * 2
    x[1:, ..., ::s].sum() + x[-1, :, -2:].sum() + x[:, None, 0].sum() + x.narrow(d, 1, 1).sum()
    torch.cat([x, y[:0], p], 0) + torch.stack([x, y], d).reshape(-1, *x.shape[1:])
    torch.cat([part * (j + 1) for j, part in enumerate(x.split(k, d))][::-1], d)
    x.chunk(2, d)[1].sum() + x.unbind(d)[1].sum() + x.split([1, n - 1], -1)[1].sum()
    x.flip(d) + x.roll(k, d) + x.roll(s) + x.tril(pad - 1) + x.triu(pad)
    F.pad(x, (k, pad, -1, 1), value=0.5)
    sum(F.pad(image, (k, pad, 1, 0), mode) for mode in ('reflect', 'replicate', 'circular'))
    x.unfold(d, 2, s) * 2
    x.diagonal(pad, 0, 2) * 2
    torch.diag(v) + torch.diag_embed(v) + torch.outer(v, v).trace()
    F.pixel_shuffle(image, 2) + F.interpolate(image[:, :1], scale_factor=2)
    F.interpolate(image, size=(5, 11), mode='bilinear')
    F.unfold(image, k, dil, pad, s)
    F.pad(image, (-1, k, 1, 0), 'replicate')
    """,
    "indexing": """
    F.embedding(labels, x[0].t()) + x[0].t()[labels] + x[0].index_select(1, labels).t()
    x[:, :, labels - n] + x[..., [0, -1, 1, 0, 1]]
    x[torch.arange(2), :, labels[:2]]
    x.gather(2, i.abs() % n) + torch.take_along_dim(x, i.abs() % n, 2)
    F.one_hot(labels, n) * v
    torch.arange(n) * v + torch.arange(1, 2 * n, 2) + torch.linspace(0, 1, n) + torch.eye(n)[1]
    torch.zeros(n) + torch.ones_like(x) + x.new_full((n,), 2.5) + torch.full_like(x, k) * x
    v * torch.tensor(0.25) + torch.tensor([1.5, 2.5])[:, None]
    """,
    "scatters": """
    x.scatter(d, i % 2, 0.5) + x.scatter_add(d, i % 2, y) + i.scatter_add(d, i % 2, i)
    scores.scatter(1, labels[:, None], -scores) + scores.index_copy(0, labels[:1], v[None])
    x.index_fill(2, labels - n, 7) + x.index_add(2, labels, scores[:, 0].expand(*x.shape[:2], 5))
    scores.index_put((torch.arange(5), labels), scores[:, 0], keep)
    scores.t().index_put((labels - n,), scores[:, :1], True) + scores.t().index_put((labels,), v[0])
    x.diagonal_scatter(y.diagonal(pad - 1, 2, 0), pad - 1, 2, 0)
    scores.clone().fill_diagonal_(9)
    """,
    "reductions": """
    x.sum(d, keep) + x.mean(d, keep) + x.prod(d, keep) + x.amax(d, keep) + x.amin(d, keep)
    x.sum() + x.mean() + x.max() + x.min() + x.var() + x.std() + x.norm() + x.sum().sum(0)
    x.sum((0, 2), keep) + x.logsumexp((0, 2), keep) + x.var((0, 2), correction=0, keepdim=keep)
    x.max(d, keep).values * x.min(d, keep).indices + x.argmax(d, keep) + x.argmin()
    x.var(d, False, keep) + x.std(d, keepdim=keep) + sum(torch.var_mean(x, d, keepdim=keep))
    x.norm(1, d, keep) + x.norm(dim=d, keepdim=keep) + torch.linalg.norm(x, 3, d, keep)
    mask.any(d, keep) ^ mask.all(d, keep) ^ (x > 0).any()
    mask.sum(d) + i.sum(d) + torch.count_nonzero(i, d)
    x.cumsum(d) + x.cumprod(d) + x.cummax(d).values + x.cummin(d).indices + mask.cumsum(d)
    """,
    "norms": """
    x.softmax(d) + x.log_softmax(d) + F.softmin(x, d) + F.normalize(x, k, d)
    F.layer_norm(x, [n], v, -v, 0.1) + F.layer_norm(x, x.shape[1:]) + F.rms_norm(x, [n], v, 0.1)
    F.group_norm(volume, g, channel, -channel) + F.instance_norm(volume, weight=channel)
    F.batch_norm(image, None, None, channel, training=True)
    F.batch_norm(line, channel, channel.abs(), None, channel, eps=0.1)
    F.instance_norm(line, channel, channel.abs(), use_input_stats=False)
    F.local_response_norm(image, k)
    """,
    "losses": """
    F.mse_loss(x, y, reduction=how) + F.l1_loss(x, y, reduction=how)
    F.smooth_l1_loss(x, y, reduction=how, beta=0.5) + F.huber_loss(x, y, how, 0.5)
    F.kl_div(x, p, reduction=how) + F.kl_div(x, y, reduction='batchmean', log_target=True)
    F.binary_cross_entropy(p, p.flip(0), p, reduction=how) + F.soft_margin_loss(x, y.sign())
    F.binary_cross_entropy_with_logits(x, p, reduction=how, pos_weight=v.abs())
    F.cross_entropy(scores, labels, v.abs(), ignore_index=1, reduction=how, label_smoothing=0.25)
    F.nll_loss(scores, labels, reduction=how) + F.cross_entropy(scores, scores.softmax(0))
    F.cross_entropy(image, (image[:, 0] > 0).long(), reduction=how)
    F.triplet_margin_loss(x, y, p, 0.5, k, swap=keep, reduction=how)
    F.margin_ranking_loss(x, y, p.round() * 2 - 1, 0.1, reduction=how)
    F.hinge_embedding_loss(x, y.sign(), reduction=how)
    F.cosine_similarity(x, y, d).sum() + F.pairwise_distance(x, y, k, keepdim=keep)
    """,
    "windows": """
    F.max_pool1d(line, k + 1, s, pad, dil, keep)
    F.max_pool2d(image, (k + 1, 2), s, pad, dil, keep) + F.max_pool2d(image, 2).sum()
    F.max_pool3d(volume, 2, s, pad, ceil_mode=keep)
    F.avg_pool1d(line, k + 1, s, pad, keep, not keep)
    F.avg_pool2d(image, k + 1, (s, 1), pad, keep, keep) + F.avg_pool2d(image, 2).sum()
    F.avg_pool3d(volume, 2, s, pad, divisor_override=k)
    F.adaptive_avg_pool2d(image, (k, None)) + F.adaptive_max_pool2d(image, (k, 1))
    F.adaptive_avg_pool1d(line, k) + F.adaptive_avg_pool3d(volume, 1)[..., 0, 0]
    F.lp_pool1d(line, 2, 2)
    F.conv1d(line, filters[:, : 4 // g, :, 0, 0], channel, s, pad, dil, g)
    F.conv2d(image, filters[:, : 4 // g, :, :, 0], None, (s, 1), pad, dil, g)
    F.conv2d(image[0], filters[..., 0], padding='same')
    F.conv3d(volume, filters[:, : 4 // g], channel, s, pad, 1, g)
    F.conv_transpose1d(line, filters[:, : 4 // g, :, 0, 0], channel, s, pad, s - 1, g, dil)
    F.conv_transpose2d(image, filters[:, :1, :, :, 0], None, s, pad, s - 1, g, dil)
    F.conv_transpose3d(volume[:1], filters[:, :1], None, (s, 1, 1), pad, groups=g)
    """,
    "products": """
    x @ y.mT + torch.bmm(x, p.mT) + torch.baddbmm(x[..., :1], x, y.mT, beta=0.5)
    x @ v + torch.mv(x[0], v) + v.dot(v) + torch.mm(x[0], y[0].T)[0]
    F.linear(x, scores, labels * 1.0) + torch.addmm(v[:1], x[0], scores.T, beta=2, alpha=0.5)
    torch.addbmm(v[:1], x, y.mT, beta=0.5, alpha=2)
    torch.conv_tbc(x, scores.T.expand(2, -1, -1).cumsum(0), labels * 1.0, pad)
    torch.einsum('abc,abd->cd', x, y) + torch.tensordot(x, y, ([0, 1], [0, 1]))
    torch.gru_cell(x[0], y[0], x[1, :1].expand(3 * n, n), v.repeat(3 * n, 1))
    F.bilinear(x, y, scores[..., None] * v, labels * 1.0)
    F.scaled_dot_product_attention(x, y, p, is_causal=keep, scale=0.5)
    F.scaled_dot_product_attention(x, y, p, (x @ y.mT) > 0)
    F.scaled_dot_product_attention(image, image[:, :2], -image[:, 2:], enable_gqa=True)
    """,
}

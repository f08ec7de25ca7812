// A GPT with the layout of Andrej Karpathy's nanoGPT. tests/reference/gpt.py is the same in
// PyTorch.
#pragma once

#include <cmath>
#include <spool/nn.hpp>

namespace gpt {

using namespace spool;
using namespace spool::indexing;

struct Config {
  int64_t vocab_size;
  int64_t block_size = 32, n_layer = 2, n_head = 4, n_embd = 64;
};

struct CausalSelfAttention : nn::Module {
  int64_t n_head;
  nn::Linear c_attn, c_proj;
  Tensor bias;

  explicit CausalSelfAttention(const Config& c)
      : n_head(c.n_head),
        c_attn(c.n_embd, 3 * c.n_embd),
        c_proj(c.n_embd, c.n_embd),
        bias(ones({c.block_size, c.block_size}).tril()[{None, None}]) {}
  void visit(nn::Visitor& v) override {
    v("c_attn", c_attn);
    v("c_proj", c_proj);
    v.buffer("bias", bias);
  }

  Tensor operator()(const Tensor& x) const {
    const auto [batch, steps, width] = x.shape<3>();
    auto [q, k, v] = c_attn(x).chunk<3>(2);
    q = q.view(batch, steps, n_head, -1).transpose(1, 2);
    k = k.view(batch, steps, n_head, -1).transpose(1, 2);
    v = v.view(batch, steps, n_head, -1).transpose(1, 2);
    Tensor scores = q.matmul(k.transpose(-2, -1)) / std::sqrt(k.size(-1));
    scores = scores.masked_fill(bias[{Ellipsis, Slice(0, steps), Slice(0, steps)}] == 0, -INFINITY);
    const Tensor y = scores.softmax(-1).matmul(v);
    return c_proj(y.transpose(1, 2).contiguous().view(batch, steps, width));
  }
};

struct Block : nn::Module {
  nn::LayerNorm ln_1, ln_2;
  CausalSelfAttention attn;
  nn::Sequential<> mlp;

  explicit Block(const Config& c)
      : ln_1(c.n_embd),
        ln_2(c.n_embd),
        attn(c),
        mlp(nn::Linear(c.n_embd, 4 * c.n_embd), nn::GELU(), nn::Linear(4 * c.n_embd, c.n_embd)) {}
  void visit(nn::Visitor& v) override {
    v("ln_1", ln_1);
    v("attn", attn);
    v("ln_2", ln_2);
    v("mlp", mlp);
  }

  Tensor operator()(Tensor x) const {
    x = x + attn(ln_1(x));
    return x + mlp(ln_2(x));
  }
};

struct GPT : nn::Module {
  Config config;
  nn::Embedding wte{config.vocab_size, config.n_embd}, wpe{config.block_size, config.n_embd};
  std::vector<Block> h;
  nn::LayerNorm ln_f{config.n_embd};
  nn::Linear lm_head{config.n_embd, config.vocab_size, {.bias = false}};

  explicit GPT(const Config& c) : config(c) {
    for (int64_t i = 0; i < c.n_layer; ++i) h.emplace_back(c);
    wte.weight = lm_head.weight;
    apply<nn::Embedding>([](nn::Embedding& table) { nn::init::normal_(table.weight, 0, 0.02); });
    apply<nn::Linear>([](nn::Linear& layer) {
      nn::init::normal_(layer.weight, 0, 0.02);
      if (layer.bias.defined()) nn::init::zeros_(layer.bias);
    });
  }
  void visit(nn::Visitor& v) final {
    v("wte", wte);
    v("wpe", wpe);
    v("h", h);
    v("ln_f", ln_f);
    v("lm_head", lm_head);
  }

  Tensor operator()(const Tensor& ids) const {
    Tensor x = wte(ids) + wpe(arange(ids.size(1)));
    for (const Block& block : h) x = block(x);
    return lm_head(ln_f(x));
  }

  /// Matrices decay, and biases and norms do not.
  optim::AdamW configure_optimizer(double lr) const {
    std::vector<Tensor> decay, no_decay;
    for (const Tensor& p : parameters()) (p.dim() >= 2 ? decay : no_decay).push_back(p);
    optim::AdamW optimizer(decay, {.lr = lr, .betas = {0.9, 0.95}, .weight_decay = 0.1});
    optimizer.add_param_group(no_decay, {.weight_decay = 0});
    return optimizer;
  }

  /// One step on the blocks of `text` that begin at `starts`. Returns the loss.
  double train_step(optim::Optimizer& optimizer, const Tensor& text, const Tensor& starts) const {
    const Tensor at = starts[{Slice(), None}] + arange(config.block_size);
    const Tensor logits = (*this)(text[at]);
    const Tensor loss = nn::cross_entropy(logits.view(-1, logits.size(-1)), text[at + 1].view(-1));
    optimizer.zero_grad();
    loss.backward();
    optim::clip_grad_norm_(parameters(), 1.0);
    optimizer.step();
    return loss.item();
  }

  Tensor generate(Tensor ids, int64_t max_new_tokens, double temperature, int64_t top_k) const {
    const NoGrad guard;
    for (int64_t i = 0; i < max_new_tokens; ++i) {
      const Tensor context = ids[{Slice(), Slice(-config.block_size)}];
      const Tensor logits = (*this)(context)[{Slice(), -1}] / temperature;
      const auto [best, tokens] = logits.topk(std::min(top_k, config.vocab_size));
      logits[logits < best[{Slice(), Slice(-1)}]] = -INFINITY;
      ids = cat({ids, logits.softmax(-1).multinomial(1)}, 1);
    }
    return ids;
  }
};

}  // namespace gpt

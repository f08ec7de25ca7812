#pragma once

#include <map>
#include <utility>

#include "spool/data/model_folder.hpp"
#include "spool/data/tokenizer.hpp"
#include "spool/nn/bert.hpp"
#include "spool/nn/frozen.hpp"

namespace spool::data {

/// A Hugging Face folder that holds a BERT, a DistilBERT or a RoBERTa, with or without a head.
class Pretrained {
 public:
  enum class Head : uint8_t { None, Sequence, Token };
  /// What a folder may have beside model.safetensors.
  static constexpr auto settings_files = model_settings_files;

  /// Reads config.json and the tokenizer. `load` reads model.safetensors.
  explicit Pretrained(const std::filesystem::path& folder);

  /// The folder's own model, ready to answer: a BertModel, or one with the folder's head. It throws
  /// if a weight is missing, or if one that would change the answers has no place. With `weights`,
  /// it is frozen in that form.
  template <class Model>
  Model open(std::optional<nn::Weights> weights = {}) const;

  /// @name Fill a model that was made from `config`
  /// The folder's classifier is used only if it is of that kind and has the model's labels, in any
  /// order. What the model keeps new is in `missing_keys`, and every weight that it did not use in
  /// `unexpected_keys`, under transformers' names. A part of the encoder that is missing, or a
  /// layer beyond those in config.json, is an Error. As after `from_pretrained`, the model is left
  /// in `eval()` mode: call `train()` to tune it.
  /// @{
  IncompatibleKeys load(nn::BertModel& model) const;
  IncompatibleKeys load(nn::BertForSequenceClassification& model) const;
  IncompatibleKeys load(nn::BertForTokenClassification& model) const;
  /// @}

  /// @name Write a folder that transformers opens
  /// It has the model's settings and this one's tokenizer. No file there is replaced until all the
  /// new ones are whole. The weights' metadata lists the other files, as "spool_files".
  /// @{
  void save(const std::filesystem::path& folder,
            const nn::BertForSequenceClassification& model) const;
  void save(const std::filesystem::path& folder, const nn::BertForTokenClassification& model) const;
  /// @}

  /// The most pieces that a text may have: the model's positions, or the tokenizer's
  /// `model_max_length` if that is smaller.
  int64_t max_length() const;

  /// Its `labels` are those of the folder's head.
  nn::BertConfig config;
  Head head = Head::None;
  Tokenizer tokenizer;

 private:
  Pretrained(const std::filesystem::path& folder, std::pair<nn::BertConfig, Head> described);

  IncompatibleKeys load(const TensorDict& own, const nn::BertConfig& of_model, Head kind) const;
  void save(const std::filesystem::path& folder, const nn::Module& model, const TensorDict& own,
            const nn::BertConfig& of_model, Head kind) const;

  std::filesystem::path folder_;
  /// What config.json says, whatever becomes of `config`, and its bytes.
  nn::BertConfig stored_;
  std::string config_json_;
};

/// @cond
extern template nn::BertModel Pretrained::open(std::optional<nn::Weights>) const;
extern template nn::BertForSequenceClassification Pretrained::open(
    std::optional<nn::Weights>) const;
extern template nn::BertForTokenClassification Pretrained::open(std::optional<nn::Weights>) const;
/// @endcond

}  // namespace spool::data

#pragma once

#include <array>

namespace spool::data {

/// What a Hugging Face model's folder may have beside model.safetensors.
inline constexpr std::array model_settings_files{"config.json",
                                                 "tokenizer.json",
                                                 "tokenizer_config.json",
                                                 "vocab.txt",
                                                 "special_tokens_map.json",
                                                 "added_tokens.json",
                                                 "vocab.json",
                                                 "merges.txt",
                                                 "chat_template.jinja",
                                                 "generation_config.json"};

}  // namespace spool::data

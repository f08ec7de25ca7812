#pragma once

#include "spool/data/checkpoint.hpp"
#include "spool/data/collate.hpp"
#include "spool/data/conllu.hpp"
#include "spool/data/dataset.hpp"
#include "spool/data/files.hpp"
#include "spool/data/json_log.hpp"
#include "spool/data/loader.hpp"
#include "spool/data/model_file.hpp"
#include "spool/data/model_folder.hpp"
#include "spool/data/model_summary.hpp"
#include "spool/data/numpy.hpp"
#include "spool/data/progress.hpp"
#include "spool/data/safetensors.hpp"
#include "spool/data/samplers.hpp"
#include "spool/data/stopping.hpp"
#include "spool/data/stream.hpp"
#include "spool/data/summary_writer.hpp"
#include "spool/data/table.hpp"
#include "spool/data/tagged.hpp"
#include "spool/data/text.hpp"
#include "spool/data/text_metrics.hpp"
#include "spool/data/vocabulary.hpp"
#include "spool/data/word_vectors.hpp"
#include "spool/nn.hpp"

// spool::data brings this, and spool::data_core does not.
#if __has_include("spool/data/pretrained.hpp")
#include "spool/data/entities.hpp"
#include "spool/data/pretrained.hpp"
#include "spool/data/pretrained_llama.hpp"
#include "spool/data/sentence_encoder.hpp"
#endif

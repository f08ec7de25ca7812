#pragma once

#include "spool/data/collate.hpp"
#include "spool/data/conllu.hpp"
#include "spool/data/dataset.hpp"
#include "spool/data/files.hpp"
#include "spool/data/loader.hpp"
#include "spool/data/safetensors.hpp"
#include "spool/data/text.hpp"
#include "spool/data/vocabulary.hpp"
#include "spool/nn.hpp"

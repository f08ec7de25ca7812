#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

/// @file
/// Scores of tags and of transcripts. Each adds up over its updates, and takes the truth last.

namespace spool::data {

/// A score with nothing to count is 0.
struct SpanCounts {
  double precision() const;
  double recall() const;
  double f1() const;

  /// Predicted spans whose type and both ends are right.
  int64_t hits = 0;
  int64_t predicted = 0;
  /// True spans.
  int64_t support = 0;
};

/// Whether each tag is `O`, or a letter of BIOES, BMES or BILOU with or without `-TYPE`, and some
/// mark spans.
bool are_span_tags(const std::vector<std::string>& tags);

/// Scores spans in BIO, IOB1, BIOES, BMES or BILOU tags, as seqeval does by default, and conlleval:
/// an `I` that continues nothing starts a span.
class SpanScores {
 public:
  /// One sentence's tags.
  void update(const std::vector<std::string>& predictions, const std::vector<std::string>& target);

  /// Of all types together, which is seqeval's micro average.
  SpanCounts total() const;
  std::map<std::string, SpanCounts> by_type() const { return types_; }

  double precision() const { return total().precision(); }
  double recall() const { return total().recall(); }
  double f1() const { return total().f1(); }

 private:
  std::map<std::string, SpanCounts> types_;
};

/// Word and character error rates, as jiwer's `wer` and `cer`: the fewest edits over the length of
/// the targets, or over 1 if they are empty. An update's time goes by the product of its lengths.
class ErrorRates {
 public:
  /// One utterance. Case and punctuation count, but white space at the ends does not.
  void update(std::string_view prediction, std::string_view target);

  double wer() const { return words_.rate(); }
  double cer() const { return characters_.rate(); }

 private:
  struct Tally {
    void add(const std::vector<std::string>& prediction, const std::vector<std::string>& target);
    double rate() const;

    int64_t edits = 0;
    int64_t length = 0;
  };

  Tally words_;
  Tally characters_;
};

}  // namespace spool::data

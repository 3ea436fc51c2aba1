//! Diagnostics, tokens, completions, hover, samples and preview.

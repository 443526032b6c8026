//! Internal to Tailspool: ranges, filters, gaps, budgets and rendering.

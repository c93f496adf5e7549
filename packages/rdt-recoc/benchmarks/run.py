"""rdt-recoc's benchmarks. See docs/rdt-recoc-results.md."""

from extreme import budgets, many_codes, multilabel, scaling, threads
from spreadsheets import adding, outliers, tables, text
from targets import aloi, codes, index, small, wordnet
from thesis import table_3_3, table_3_4, table_3_6, toy_tables

from benchmarking import run_sections

if __name__ == "__main__":
    run_sections(
        text,
        tables,
        outliers,
        adding,
        small,
        aloi,
        wordnet,
        multilabel,
        scaling,
        budgets,
        threads,
        codes,
        many_codes,
        index,
        toy_tables,
        table_3_3,
        table_3_4,
        table_3_6,
    )

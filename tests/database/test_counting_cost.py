"""The queries of `evaluate` convert an input once, however many rules test it."""

from engines import parametrize_engines

import id3gen


@parametrize_engines("sqlite")
def test_conversions_do_not_multiply_with_the_rules(engine, query_log):
    rows = [{"fee": "$1,200.50", "y": "bad"}, {"fee": "$5", "y": "good"}]
    table = engine.load_table({"fee": "text", "y": "text"}, rows)
    conversion_counts = []
    for rule_count in (2, 20):
        lines = ['TARGET y: bad, good\nPOSITIVE bad\nCOLUMN fee: number, written as "$1,234.5"']
        lines += [f"IF fee > {100 + index} THEN -100 POINTS" for index in range(rule_count)]
        query_log.clear()
        assert id3gen.loads("\n".join(lines)).evaluate(db=engine.url, table=table).accuracy == 1
        conversion_counts.append(sum(sql.count("AS digits") for sql, _ in query_log))
    assert conversion_counts[0] == conversion_counts[1] > 0

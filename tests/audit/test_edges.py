from orchestrator.audit.edges import fewest_edges


def test_leaves_that_all_share_a_file_are_one_chain():
    edges = fewest_edges([set()] * 4, [set(range(n)) for n in range(4)])
    assert [ordering for _, ordering in edges] == [set(), {0}, {1}, {2}]


def test_a_need_is_dropped_for_a_path_of_needs_but_not_for_one_that_only_orders():
    assert fewest_edges([set(), {0}, {0, 1}], [set()] * 3)[2] == ({1}, set())
    assert fewest_edges([set(), set(), {0, 1}], [set(), {0}, set()])[2] == ({0, 1}, set())

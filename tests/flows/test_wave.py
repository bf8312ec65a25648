def test_a_leaf_lands(world):
    world.leaf(2, "a.txt")
    world.leaf(3, "a.txt", size="large")
    world.leaf(4, blocked_by=[2])
    print(world.run("plan", 1).text)
    print(world.run("status", 1).text)
    print(world.wave().text)
    assert world.states() == {2: "landed", 3: "landed", 4: "landed"}
    print(world.run("status", 1).text)

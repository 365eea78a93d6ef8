def test_a_node_added_to_one_layer_is_repeated_with_one_key(desktop, named_model):
    desktop.open(named_model("decoder-12-dynamo"))
    desktop.click("Softmax")
    desktop.keys("A")
    desktop.write("LeakyRelu")
    desktop.keys("Return")
    desktop.enter("alpha", "0.5")
    desktop.click("LeakyRelu")
    desktop.keys("L")
    desktop.shot("repeat")
    added = desktop.model.find("op:LeakyRelu")
    assert [(node.block, node.attributes["alpha"]) for node in added] == [
        (f"model/layers.{k}/self_attn", 0.5) for k in range(12)
    ]
    desktop.choose_row("layers.3", "layers")
    assert desktop.bench.selection.only.name == added[3].name
    desktop.keys("Ctrl+Z")
    assert len(desktop.model.find("op:LeakyRelu")) == 1

from unittest import TestCase

from shop import checkout, money, stock
from shop.cart import Cart


class Shop(TestCase):
    def test_a_price_is_read_and_shown(self):
        self.assertEqual(money.show(money.parse("12.50")), "12.50")

    def test_a_small_order_pays_for_shipping(self):
        cart = Cart()
        cart.add("tea", 2)
        self.assertEqual(checkout.amount_due(cart.total({"tea": 300})), 1095)

    def test_reserving_takes_from_the_shelf(self):
        shelves = {"tea": 3}
        self.assertTrue(stock.reserve(shelves, {"tea": 2}))
        self.assertEqual(shelves, {"tea": 1})

import pytest

from segmill.errors import InputError
from segmill.features.roles import guess_roles

SPELLINGS = {
    "recency": "recency_days|Recency|days_since_last_order|DaysSinceLastPurchase"
    "|days_since_last_order_date|Months since last purchase|last_order_days_ago",
    "tenure": "tenure_days|Tenure|days_since_Dt_Customer|days_since_first_order"
    "|days_since_signup_date|days_since_created_at|Months_on_book|account_age_days"
    "|membership_months|years_as_donor",
    "frequency": "orders|orders_last_90d|Frequency|Total Orders|order_count|NumPurchases"
    "|n_transactions|Total_Trans_Ct|ORDERS",
    "spend": "spend|total_spend_90d|Monetary|Total Spent|revenue|LTV|Total_Trans_Amt"
    "|MRR|Sales (€)|total_order_value|TotalCharges",
    "order_value": "avg_order_value|AOV|AverageBasketSize|revenue_per_order|avg_ticket",
    "product_spend": "MntWines|MntGoldProds|Grocery|Detergents_Paper|spend_on_shoes",
    "channel_orders": "NumWebPurchases|store_orders",
    "discount": "coupon_usage_rate|NumDealsPurchases|avg_discount|PromoShare",
    "engagement": "app_sessions_30d|NumWebVisitsMonth|email_open_rate|page_views",
    "abandonment": "cart_abandon_rate|AbandonedCarts",
    "returns": "return_rate|refund_amount",
    "breadth": "n_categories|distinct_products|NumOfProducts",
    "rating": "rating_avg|NPS|Satisfaction Score",
    "absence": "days_since_last_login|DaysSinceLastVisit|months_since_last_gift",
    "support": "support_tickets|CustServCalls|complaints",
    "churn": "Churn|Exited|is_churned",
    "response": "Response|converted",
    "outcome": "y|Target",
    "income": "Annual Income (k$)|EstimatedSalary",
    "age": "Age|customer_age|days_since_birth_date",
    "children": "Kidhome|num_children",
    "propensity": "Spending Score (1-100)",
    None: "recency_score|loan_amount|days_between_orders|days_since_last_email|churn_rate"
    "|membership_fee|page|usage|total"
    "|Z_CostContact|time_spent|credit_rating|duration|Year_Birth|売上|___",
}


@pytest.mark.parametrize("role", SPELLINGS)
def test_usual_spellings_get_their_role(role):
    names = SPELLINGS[role].split("|")
    assert guess_roles(names, {}) == dict.fromkeys(names, role)


def test_overrides_set_and_remove_roles():
    roles = guess_roles(["umsatz", "orders", "age"], {"umsatz": "spend", "orders": "none"})
    assert roles == {"umsatz": "spend", "orders": None, "age": "age"}


@pytest.mark.parametrize(
    ("overrides", "meant"), [({"umsatz": "spent"}, "spend"), ({"umsats": "spend"}, "umsatz")]
)
def test_a_mistyped_override_gets_a_suggestion(overrides, meant):
    with pytest.raises(InputError, match=f'Did you mean "{meant}"'):
        guess_roles(["umsatz"], overrides)

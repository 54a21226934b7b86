//! Plans with products and gathers: their files, and their checks.

use onn_model::{
    Coefficients, Invalid, Model, Op, Parameters, Product, Quantity, Rule, Sum, View, limits,
    random,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

fn models() -> impl Iterator<Item = Model> {
    (0..).map(|seed| random::model_with_products(&mut StdRng::seed_from_u64(seed)))
}

/// A view of any `axes`, as a file or an offer could hold it.
fn view(axes: Vec<Vec<i32>>) -> View {
    minicbor::decode(&minicbor::to_vec([axes]).unwrap()).unwrap()
}

/// Why a model is refused once its last sum, which has a product, has gone through `change`.
fn refusal(change: impl Fn(&mut Product, &mut Coefficients)) -> Rule {
    let has_product = |model: &Model| !model.plan().output.sum.products.is_empty();
    refusal_of(&models().find(has_product).unwrap(), change)
}

fn refusal_of(model: &Model, change: impl Fn(&mut Product, &mut Coefficients)) -> Rule {
    let mut plan = model.plan().clone();
    let mut weights = model.weights().clone();
    let Some(Parameters::Sum(coefficients)) = weights.stages.last_mut() else {
        unreachable!("the output is a sum");
    };
    change(&mut plan.output.sum.products[0], coefficients);
    let Invalid { stage, rule } = Model::new(plan, weights).unwrap_err();
    assert_eq!(stage, model.plan().ops.len());
    rule
}

#[test]
fn the_models_that_test_the_back_ends_have_every_feature() {
    let models = Vec::from_iter(models().take(80));
    let ops = || models.iter().flat_map(|model| &model.plan().ops);
    let has_clamp = |is_wanted: fn(u32, &Sum) -> bool| {
        ops().any(|op| matches!(op, Op::Clamp(clamp) if is_wanted(clamp.bits, &clamp.sum)))
    };
    assert!(ops().any(|op| matches!(op, Op::Gather(_))));
    assert!(has_clamp(|bits, sum| bits == 0 && !sum.products.is_empty()));
    assert!(has_clamp(|bits, _| bits > limits::VALUE_BITS));
    assert!(has_clamp(|_, sum| sum
        .products
        .iter()
        .any(Product::is_square)));
    assert!(has_clamp(|_, sum| {
        sum.products.len() > 1 && !sum.terms.is_empty() && !sum.public_terms.is_empty()
    }));
    let mut sums = models.iter().flat_map(|model| model.plan().sums());
    assert!(sums.any(|(_, sum)| sum.bits == limits::SUM_BITS));
}

#[test]
fn a_file_with_products_opens_as_the_same_model() {
    let mut rng = StdRng::seed_from_u64(0);
    for model in models().take(40) {
        let opened = Model::from_bytes(&model.to_bytes()).unwrap();
        let sample = random::sample(&mut rng, model.plan());
        assert_eq!(opened.plan(), model.plan());
        assert_eq!(opened.revision(), model.revision());
        assert_eq!(opened.evaluate(&sample), model.evaluate(&sample));
    }
}

#[test]
fn sizes_that_are_empty_huge_or_unlike_the_views_are_refused() {
    assert_eq!(refusal(|product, _| product.sizes.depth = 0), Rule::Shape);
    assert_eq!(refusal(|product, _| product.sizes.rows += 1), Rule::View);
    let huge = refusal(|product, _| {
        product.sizes.rows = usize::MAX;
        product.sizes.columns = usize::MAX;
    });
    assert!(matches!(
        huge,
        Rule::Limit {
            quantity: Quantity::Products,
            ..
        }
    ));
    let missing = refusal(|product, _| product.factors[1].input = usize::MAX);
    assert_eq!(missing, Rule::MissingTensor);
}

#[test]
fn views_that_are_empty_huge_or_of_endless_axes_are_refused() {
    for axes in [vec![vec![]], vec![vec![0; 1000]; 30], vec![vec![0]; 1000]] {
        let bad = view(axes);
        assert_eq!(
            refusal(|product, _| product.result = bad.clone()),
            Rule::View
        );
        assert_eq!(
            refusal(|product, _| product.factors[0].view = bad.clone()),
            Rule::View
        );
        let is_gather = |op: &Op| matches!(op, Op::Gather(_));
        let model = models().find(|model| model.plan().ops.first().is_some_and(is_gather));
        let mut plan = model.unwrap().plan().clone();
        if let Op::Gather(gather) = &mut plan.ops[0] {
            gather.view = bad;
        }
        assert_eq!(plan.validate().unwrap_err().rule, Rule::View);
    }
}

#[test]
fn offsets_beyond_either_end_read_zero() {
    let extreme = view(vec![vec![0, i32::MAX], vec![0, i32::MIN], vec![-1, 0]]);
    assert_eq!(extreme.apply(&[7]), [0, 7, 0, 0, 0, 0, 0, 0]);
}

#[test]
fn zeros_that_are_missing_or_beyond_their_values_are_refused() {
    let changes: [fn(&mut Coefficients); 3] = [
        |own| own.zeros.clear(),
        |own| own.zeros[0][1].push(0),
        |own| own.zeros[0][0][0] = u32::MAX,
    ];
    for change in changes {
        assert_eq!(refusal(|_, own| change(own)), Rule::WeightsShape);
    }
}

#[test]
fn a_square_with_two_sets_of_zeros_is_refused() {
    let starts_with_square =
        |model: &Model| (model.plan().output.sum.products.first()).is_some_and(Product::is_square);
    let model = models().find(starts_with_square).unwrap();
    let rule = refusal_of(&model, |_, own| {
        let zero = &mut own.zeros[0][1][0];
        *zero = u32::from(*zero == 0);
    });
    assert_eq!(rule, Rule::WeightsShape);
}

#[test]
fn a_damaged_plan_is_refused_or_runs() {
    let mut rng = StdRng::seed_from_u64(1);
    for model in models().take(20) {
        let bytes = minicbor::to_vec(model.plan()).unwrap();
        for _ in 0..300 {
            let mut damaged = bytes.clone();
            damaged[rng.random_range(0..bytes.len())] = rng.random();
            let plan = minicbor::decode(&damaged).ok();
            if let Some(Ok(model)) = plan.map(|plan| Model::new(plan, model.weights().clone())) {
                model.evaluate(&vec![0u8; model.plan().sample_size()]);
            }
        }
    }
}

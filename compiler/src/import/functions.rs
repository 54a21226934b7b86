//! The operators of one input, as curves.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::call::Call;
use crate::error::Outcome;
use crate::float::{Binary, Curve};

/// What a one-input operator does to a curve, given the node's attributes.
pub type Function = fn(&Call, Curve) -> Outcome<Curve>;

pub fn function(operator: &str) -> Option<Function> {
    Some(match operator {
        "Relu" => |_, x| Ok(x.max(0.0)),
        "LeakyRelu" => |call, x| Ok(leaky(x, call.float("alpha", 0.01))),
        "Clip" => |call, x| {
            // Exporters write the largest float for a side that is open.
            let least = call.moved_float("min", 11, 1, f32::MIN)?;
            let most = call.moved_float("max", 11, 2, f32::MAX)?;
            let x = if least > f32::MIN { x.max(least) } else { x };
            Ok(if most < f32::MAX { x.min(most) } else { x })
        },
        "Neg" => |_, x| Ok(x * -1.0),
        "Abs" => |_, x| Ok(leaky(x, -1.0)),
        "HardSigmoid" => |call, x| {
            Ok(hard_sigmoid(
                x,
                call.float("alpha", 0.2),
                call.float("beta", 0.5),
            ))
        },
        "HardSwish" => |_, x| Ok(x.clone() * hard_sigmoid(x, 1.0 / 6.0, 0.5)),
        "Sigmoid" => |_, x| Ok(x.then_rising(sigmoid)),
        "Swish" => |call, x| Ok(x.clone() * (x * call.float("alpha", 1.0)).then(sigmoid)),
        "Tanh" => |_, x| Ok(x.then_rising(f32::tanh)),
        "Softplus" => |_, x| Ok(x.then_rising(softplus)),
        "Softsign" => |_, x| Ok(x.then_rising(|x| x / (1.0 + x.abs()))),
        "Mish" => |_, x| Ok(x.then(|x| x * softplus(x).tanh())),
        "Gelu" => |call, x| {
            Ok(x.then(match call.text("approximate", "none") {
                "tanh" => {
                    |x| x / 2.0 * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
                }
                "none" => |x| x / 2.0 * (1.0 + libm::erff(x * FRAC_1_SQRT_2)),
                other => return Err(format!("approximate {other:?} is not known")),
            }))
        },
        "Elu" => |call, x| Ok(elu(x, call.float("alpha", 1.0))),
        "Selu" => {
            |call, x| Ok(elu(x, call.float("alpha", 1.673_263_2)) * call.float("gamma", 1.050_701))
        }
        "Celu" => |call, x| {
            let alpha = call.float("alpha", 1.0);
            Ok(x.clone().max(0.0) + (x.min(0.0) / alpha).then(f32::exp_m1) * alpha)
        },
        "ThresholdedRelu" => {
            |call, x| Ok(x.clone() * x.combine(Binary::Greater, call.float("alpha", 1.0)))
        }
        "Erf" => |_, x| Ok(x.then_rising(libm::erff)),
        // Not an ONNX operator, but tf2onnx writes it for GELU.
        "Erfc" => |_, x| Ok(x.then(libm::erfcf)),
        "Exp" => |_, x| Ok(x.then_rising(f32::exp)),
        "Log" => |_, x| Ok(x.then(f32::ln)),
        "Sqrt" => |_, x| Ok(x.then(f32::sqrt)),
        "Reciprocal" => |_, x| Ok(x.then(f32::recip)),
        "Sin" => |_, x| Ok(x.then(f32::sin)),
        "Cos" => |_, x| Ok(x.then(f32::cos)),
        "Atan" => |_, x| Ok(x.then_rising(f32::atan)),
        "Floor" => |_, x| Ok(x.then(f32::floor)),
        "Ceil" => |_, x| Ok(x.then(f32::ceil)),
        "Round" => |_, x| Ok(x.then(f32::round_ties_even)),
        "Sign" => |_, x| Ok(x.then(|x| if x == 0.0 { x } else { x.signum() })),
        "Not" => |_, x| Ok(x.combine(Binary::Equal, 0.0)),
        _ => return None,
    })
}

pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

fn softplus(x: f32) -> f32 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

fn hard_sigmoid(x: Curve, slope: f32, offset: f32) -> Curve {
    (x * slope + offset).max(0.0).min(1.0)
}

pub fn leaky(x: Curve, slope: f32) -> Curve {
    x.clone().max(0.0) + x.min(0.0) * slope
}

fn elu(x: Curve, alpha: f32) -> Curve {
    x.clone().max(0.0) + x.min(0.0).then(f32::exp_m1) * alpha
}

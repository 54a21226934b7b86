//! Making a proof, and checking one.

use std::borrow::{Borrow, Cow};
use std::path::Path;
use std::sync::Arc;

use onn_model::{Model, Reveal};
use zeroize::Zeroizing;

use crate::argument::{Channel, Field, Messages, Session};
use crate::cache::Cached;
use crate::cheat::Cheat;
use crate::commitment::blinders;
use crate::parameters::Parameters;
use crate::program::Program;
use crate::{Commitment, Error, Proven, Question, Result, Sample, check};

/// A model with its commitment, ready for any number of proofs. `M` is a [`Model`], or points to one.
pub struct Prover<M> {
    pub(crate) model: M,
    pub(crate) commitment: Arc<Commitment>,
    pub(crate) blinders: Zeroizing<Vec<Field>>,
}

/// A proof that no one has checked yet. It holds all that its verifier needs, apart from the samples.
#[derive(Clone)]
pub struct Proof {
    pub(crate) statement: Statement,
    pub(crate) tokenizer: Option<Vec<u8>>,
    pub(crate) messages: Messages,
}

#[derive(Clone)]
pub struct Statement {
    pub commitment: Arc<Commitment>,
    pub question: Question,
    pub sample_count: usize,
    pub samples_digest: [u8; 32],
}

impl<M: Borrow<Model>> Prover<M> {
    /// Commits to the model, at the cost of one or two point additions for each weight.
    ///
    /// # Errors
    ///
    /// If its plan is beyond the [`limits`](crate::limits).
    pub fn new(model: M) -> Result<Self> {
        Self::with_cache(model, None)
    }

    /// The same, but the commitment is kept in a `cache` folder if that can be written.
    ///
    /// # Errors
    ///
    /// As [`Prover::new`].
    pub fn with_cache(model: M, cache: Option<&Path>) -> Result<Self> {
        let own = model.borrow();
        let identity = own.identity(&[]);
        let parameters = Parameters::new(own.plan(), Some(own.weights()));
        let blinders = blinders(&identity, parameters.rows);
        let cached = cache.map(|cache| Cached::new(cache, identity.key("onn commitment cache")));
        let commitment = match cached.as_ref().and_then(|cached| cached.read(own.plan())) {
            Some(commitment) => commitment,
            None => {
                Program::new(own.plan(), Question::Answers(Reveal::Label))?;
                let commitment = Commitment::new(own.plan(), &parameters, &blinders)?;
                _ = cached.map(|cached| cached.write(&commitment));
                commitment
            }
        };
        Ok(Self {
            model,
            commitment: Arc::new(commitment),
            blinders,
        })
    }

    /// What its proofs are about.
    pub fn commitment(&self) -> &Commitment {
        &self.commitment
    }

    /// Answers the `question` about these `samples`.
    ///
    /// # Errors
    ///
    /// If the question or a sample does not suit the model, or is beyond the [`limits`](crate::limits).
    pub fn prove(&self, question: Question, samples: &[Sample]) -> Result<Proof> {
        self.prove_with(question, samples, Cheat::default())
    }

    pub(crate) fn prove_with(
        &self,
        question: Question,
        samples: &[Sample],
        cheat: Cheat,
    ) -> Result<Proof> {
        let model = self.model.borrow();
        question.check(model.plan())?;
        let statement = Statement {
            commitment: self.commitment.clone(),
            question,
            sample_count: samples.len(),
            samples_digest: question.digest(model.plan(), samples)?,
        };
        let session = statement.session(None, &self.blinders, cheat);
        let (_, messages) = statement.argue(session, Some(model), samples)?;
        let tokenizer = model.tokenizer().map(|file| file.to_vec());
        let proof = Proof {
            messages: messages.into_owned(),
            statement,
            tokenizer,
        };
        proof.check_size()?;
        Ok(proof)
    }
}

impl Proof {
    /// The model that it is about. Compare its fingerprint with the one that the owner published.
    pub fn commitment(&self) -> &Commitment {
        &self.statement.commitment
    }

    /// What it answers.
    pub fn question(&self) -> Question {
        self.statement.question
    }

    /// The file of the tokenizer that the plan names, if the prover has attached it.
    pub fn tokenizer(&self) -> Option<&[u8]> {
        self.tokenizer.as_deref()
    }

    /// What the committed model makes of these `samples`. Check its fingerprint first: the model is the
    /// prover's choice, and the largest take minutes and gigabytes.
    ///
    /// # Errors
    ///
    /// If the proof is of other samples, or does not hold.
    pub fn verify(&self, samples: &[Sample]) -> Result<Proven> {
        self.verify_with(samples, Cheat::default())
    }

    pub(crate) fn verify_with(&self, samples: &[Sample], cheat: Cheat) -> Result<Proven> {
        let statement = &self.statement;
        let plan = statement.commitment.plan();
        if samples.len() != statement.sample_count {
            return Err(Error::OtherCount {
                proved: statement.sample_count,
                given: samples.len(),
            });
        }
        if statement.question.digest(plan, samples)? != statement.samples_digest {
            return Err(Error::OtherSamples);
        }
        let session = statement.session(Some(&self.messages), &[], cheat);
        let (claims, _) = statement.argue(session, None, samples)?;
        Ok(claims.read(&plan.output))
    }
}

impl Statement {
    fn session<'a>(
        &self,
        messages: Option<&'a Messages>,
        blinders: &[Field],
        cheat: Cheat,
    ) -> Session<'a> {
        let parts: [&[u8]; 3] = [
            &self.commitment.fingerprint().0,
            &minicbor::to_vec((self.question, self.sample_count)).expect("a vector takes it"),
            &self.samples_digest,
        ];
        Session::new(
            Channel::new(&parts, messages),
            &self.commitment.rows,
            blinders,
            cheat,
        )
    }

    /// Runs either side. Only the prover has the `model`.
    fn argue<'a>(
        &self,
        mut session: Session<'a>,
        model: Option<&Model>,
        samples: &[Sample],
    ) -> Result<(check::Claims, Cow<'a, Messages>)> {
        let plan = self.commitment.plan();
        let program = Program::new(plan, self.question)?;
        let parameters = Parameters::new(plan, model.map(Model::weights));
        // Most steps are short, and a thread of the pool starts one without a system call.
        rayon::scope(|_| {
            let claims = check::samples(&mut session, &program, &parameters, model, samples)?;
            Ok((claims, session.close()?))
        })
    }
}

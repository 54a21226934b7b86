//! The answers for one scan as a Basic Text Structured Report (PS3.3 section A.35.1) in its study.

use anyhow::Result;
use dicom_core::chrono::{DateTime, Local};
use dicom_core::{Tag, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::mem::InMemElement;
use dicom_object::{FileMetaTableBuilder, InMemDicomObject};
use onn_console::printable;

use super::character_set::CharacterSet;
use super::element::{self, integer_string, sequence, text};
use crate::ServedModel;
use crate::results::{Outcome, answerer};
use crate::scan::DicomHeader;

pub(super) const CLASS: &str = uids::BASIC_TEXT_SR_STORAGE;

/// The tags of the patient and the study, which a report repeats, if only as empty.
const COPIED: [(Tag, VR); 9] = [
    (tags::PATIENT_NAME, VR::PN),
    (tags::PATIENT_ID, VR::LO),
    (tags::PATIENT_BIRTH_DATE, VR::DA),
    (tags::PATIENT_SEX, VR::CS),
    (tags::STUDY_DATE, VR::DA),
    (tags::STUDY_TIME, VR::TM),
    (tags::STUDY_ID, VR::SH),
    (tags::ACCESSION_NUMBER, VR::SH),
    (tags::REFERRING_PHYSICIAN_NAME, VR::PN),
];
/// Those that it repeats only if the scan has them. A PACS may tell patients apart by the first.
const COPIED_IF_PRESENT: [(Tag, VR); 2] = [
    (tags::ISSUER_OF_PATIENT_ID, VR::LO),
    (tags::STUDY_DESCRIPTION, VR::LO),
];
/// Several times what the standard allows any of those.
const MAX_COPIED_BYTES: usize = 1024;

/// After the scanner's own series.
const SERIES_NUMBER: i32 = 9000;
const CAUTION: &str = "Computed by a model, and not reviewed by a person. onn is not a medical device. Do not pass it to the model's owner, who could learn about the scan from it.";

/// A coded concept: its code, its scheme and its meaning (PS3.16).
type Code = [&'static str; 3];
const REPORT: Code = ["18748-4", "LN", "Diagnostic Imaging Report"];
const FINDING: Code = ["121071", "DCM", "Finding"];
const COMMENT: Code = ["121106", "DCM", "Comment"];
const ALGORITHM_NAME: Code = ["111001", "DCM", "Algorithm Name"];
const ALGORITHM_VERSION: Code = ["111003", "DCM", "Algorithm Version"];
const SOURCE: Code = ["121112", "DCM", "Source of Measurement"];

/// What a report needs to know of its scan.
pub(super) struct Subject {
    class: String,
    instance: String,
    series: String,
    study: String,
    copied: Vec<InMemElement>,
    /// The scan's Instance Number, by which a viewer sorts the reports of a series.
    number: i32,
    character_set: CharacterSet,
}

impl Subject {
    /// Fails if the scan does not say where its report belongs.
    pub(super) fn of(header: &DicomHeader) -> Result<Self, String> {
        let value = |Tag(group, element)| header.value(group, element);
        let uid = |tag, name| {
            let uid = value(tag).and_then(element::uid).map(String::from);
            uid.ok_or_else(|| {
                format!("its {name} UID is missing or malformed, so no report can refer to it")
            })
        };
        let short = |tag| match value(tag).unwrap_or_default() {
            bytes if bytes.len() <= MAX_COPIED_BYTES => Ok(bytes),
            _ => Err(format!("its tag {tag} is too long for a report")),
        };
        let present = COPIED_IF_PRESENT
            .into_iter()
            .filter(|&(tag, _)| value(tag).is_some());
        let copy = |(tag, vr)| Ok(text(tag, vr, short(tag)?));
        let copied = COPIED.into_iter().chain(present).map(copy);
        let names = COPIED
            .iter()
            .chain(&COPIED_IF_PRESENT)
            .filter_map(|&(tag, _)| value(tag));
        let character_set = CharacterSet::of_scan(short(tags::SPECIFIC_CHARACTER_SET)?, names);
        let number = value(tags::INSTANCE_NUMBER)
            .and_then(|digits| str::from_utf8(digits).ok()?.trim().parse().ok());
        Ok(Self {
            class: uid(tags::SOP_CLASS_UID, "SOP Class")?,
            instance: uid(tags::SOP_INSTANCE_UID, "SOP Instance")?,
            study: uid(tags::STUDY_INSTANCE_UID, "Study Instance")?,
            series: uid(tags::SERIES_INSTANCE_UID, "Series Instance")?,
            copied: copied.collect::<Result<_, String>>()?,
            number: number.unwrap_or(1),
            character_set,
        })
    }

    /// The DICOM file. Its UIDs follow from the scan and the model, so making it again makes no second report.
    pub(super) fn report(&self, model: &ServedModel, frames: &[Outcome]) -> Result<Vec<u8>> {
        let answerer = answerer(model);
        let series = derived_uid(&[
            self.study.as_bytes(),
            self.series.as_bytes(),
            answerer.name.as_bytes(),
            answerer.revision,
        ]);
        // A scan that comes again with other pixels, or a corrected name, must not be hidden behind its first report.
        let questions =
            Vec::from_iter(frames.iter().filter_map(Outcome::key).map(String::from)).concat();
        let copied = InMemDicomObject::from_element_iter(self.copied.clone());
        let instance = derived_uid(&[
            series.as_bytes(),
            self.instance.as_bytes(),
            questions.as_bytes(),
            &element::encode(&copied, uids::IMPLICIT_VR_LITTLE_ENDIAN)?,
        ]);
        let answered = frames.iter().filter(|frame| frame.failure().is_none());
        let time = DateTime::<Local>::from(
            answered
                .map(Outcome::time)
                .max()
                .unwrap_or_else(std::time::SystemTime::now),
        );

        let mut texts = Vec::from_iter(frames.iter().map(|frame| (FINDING, finding(frame))));
        texts.extend([
            (ALGORITHM_NAME, answerer.name.into()),
            (ALGORITHM_VERSION, answerer.revision_in_hex()),
            (COMMENT, model.info().notice.clone()),
            (COMMENT, CAUTION.into()),
        ]);
        // A text may not be empty.
        texts.retain(|(_, words)| !words.trim().is_empty());
        let character_set = self
            .character_set
            .suited_to(texts.iter().map(|(_, words)| &**words));
        let text_item = |(name, words): &(Code, String)| {
            let value = text(
                tags::TEXT_VALUE,
                VR::UT,
                character_set.encode(&printable(words)),
            );
            item("TEXT", *name, value)
        };
        let mut content = Vec::from_iter(texts.iter().map(text_item));
        content.push(item("IMAGE", SOURCE, self.reference()));

        let scans_series = vec![
            text(tags::SERIES_INSTANCE_UID, VR::UI, &self.series),
            self.reference(),
        ];
        let scans_study = vec![
            text(tags::STUDY_INSTANCE_UID, VR::UI, &self.study),
            sequence(tags::REFERENCED_SERIES_SEQUENCE, [scans_series]),
        ];
        let mut elements = self.copied.clone();
        elements.extend(character_set.element());
        elements.extend([
            text(tags::SOP_CLASS_UID, VR::UI, CLASS),
            text(tags::SOP_INSTANCE_UID, VR::UI, &instance),
            text(tags::STUDY_INSTANCE_UID, VR::UI, &self.study),
            text(tags::SERIES_INSTANCE_UID, VR::UI, series),
            text(tags::MODALITY, VR::CS, "SR"),
            integer_string(tags::SERIES_NUMBER, SERIES_NUMBER),
            text(tags::SERIES_DESCRIPTION, VR::LO, "onn answers"),
            integer_string(tags::INSTANCE_NUMBER, self.number),
            text(tags::MANUFACTURER, VR::LO, "onn"),
            text(tags::SOFTWARE_VERSIONS, VR::LO, env!("CARGO_PKG_VERSION")),
            text(
                tags::CONTENT_DATE,
                VR::DA,
                time.format("%Y%m%d").to_string(),
            ),
            text(
                tags::CONTENT_TIME,
                VR::TM,
                time.format("%H%M%S").to_string(),
            ),
            text(tags::COMPLETION_FLAG, VR::CS, "COMPLETE"),
            text(tags::VERIFICATION_FLAG, VR::CS, "UNVERIFIED"),
            sequence(tags::REFERENCED_PERFORMED_PROCEDURE_STEP_SEQUENCE, []),
            sequence(tags::PERFORMED_PROCEDURE_CODE_SEQUENCE, []),
            sequence(
                tags::CURRENT_REQUESTED_PROCEDURE_EVIDENCE_SEQUENCE,
                [scans_study],
            ),
            text(tags::VALUE_TYPE, VR::CS, "CONTAINER"),
            concept(REPORT),
            text(tags::CONTINUITY_OF_CONTENT, VR::CS, "SEPARATE"),
            sequence(tags::CONTENT_SEQUENCE, content),
        ]);
        let meta = FileMetaTableBuilder::new()
            .media_storage_sop_class_uid(CLASS)
            .media_storage_sop_instance_uid(instance)
            .transfer_syntax(uids::IMPLICIT_VR_LITTLE_ENDIAN);
        let file = InMemDicomObject::from_element_iter(elements).with_exact_meta(meta.build()?);
        let mut bytes = Vec::new();
        file.write_all(&mut bytes)?;
        Ok(bytes)
    }

    fn reference(&self) -> InMemElement {
        let scan = vec![
            text(tags::REFERENCED_SOP_CLASS_UID, VR::UI, &self.class),
            text(tags::REFERENCED_SOP_INSTANCE_UID, VR::UI, &self.instance),
        ];
        sequence(tags::REFERENCED_SOP_SEQUENCE, [scan])
    }
}

/// A frame's answer in words, with the probabilities that the model reveals.
fn finding(outcome: &Outcome) -> String {
    let frame = outcome.origin.frame.map(|frame| format!("Frame {frame}: "));
    let answer = match outcome.record() {
        Ok(record) => {
            let share = |(label, probability): &(String, f64)| {
                format!("{label} {}", percentage(*probability))
            };
            let mut shares = Vec::from_iter(record.likeliest().iter().map(share));
            shares.extend(
                record
                    .confidence()
                    .map(|one| share(&("confidence".into(), one))),
            );
            match shares.is_empty() {
                true => record.verdict(),
                false => format!("{} ({})", record.verdict(), shares.join(", ")),
            }
        }
        Err(failure) => format!("no answer: {failure}"),
    };
    let inferred = outcome
        .origin
        .inferred
        .as_ref()
        .map(|inferred| format!(" (inferred: {inferred})"));
    frame.unwrap_or_default() + &answer + &inferred.unwrap_or_default()
}

/// Rounding must not put a certainty in a patient's record.
fn percentage(probability: f64) -> String {
    match 100.0 * probability {
        ..0.1 => "<0.1%".into(),
        99.9.. => ">99.9%".into(),
        percent => format!("{percent:.1}%"),
    }
}

fn item(kind: &str, name: Code, value: InMemElement) -> Vec<InMemElement> {
    vec![
        text(tags::RELATIONSHIP_TYPE, VR::CS, "CONTAINS"),
        text(tags::VALUE_TYPE, VR::CS, kind),
        concept(name),
        value,
    ]
}

fn concept([code, scheme, meaning]: Code) -> InMemElement {
    let code = vec![
        text(tags::CODE_VALUE, VR::SH, code),
        text(tags::CODING_SCHEME_DESIGNATOR, VR::SH, scheme),
        text(tags::CODE_MEANING, VR::LO, meaning),
    ];
    sequence(tags::CONCEPT_NAME_CODE_SEQUENCE, [code])
}

/// A digest as a UUID of version 8 (RFC 9562), under the root for UUIDs (PS3.5 section B.2).
fn derived_uid(parts: &[&[u8]]) -> String {
    let mut hasher = blake3::Hasher::new_derive_key("onn client report uid v1");
    for part in parts {
        hasher
            .update(&(part.len() as u64).to_le_bytes())
            .update(part);
    }
    let mut uuid = [0; 16];
    hasher.finalize_xof().fill(&mut uuid);
    uuid[6] = uuid[6] & 0x0f | 0x80;
    uuid[8] = uuid[8] & 0x3f | 0x80;
    format!("2.25.{}", u128::from_be_bytes(uuid))
}

#[cfg(test)]
mod tests {
    use super::percentage;

    #[test]
    fn no_probability_is_rounded_to_a_certainty() {
        let shown = [0.0004, 0.001, 0.5, 0.9996].map(percentage);
        assert_eq!(shown, ["<0.1%", "0.1%", "50.0%", ">99.9%"]);
    }
}
